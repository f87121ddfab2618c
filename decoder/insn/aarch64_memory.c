/* AArch64 loads and stores. */
#include "decoder/insn/backends.h"

enum indexing {
    INDEX_NONE,
    INDEX_BEFORE,
    INDEX_AFTER,
};

static struct insn_access *add_access(struct insn *insn, uint32_t word, unsigned size, bool loads)
{
    struct insn_access *access = &insn->accesses[insn->access_count++];
    *access = (struct insn_access){.address = address_at(a64_register_or_sp(word, 5), 0),
                                   .size = (uint16_t)size,
                                   .reads = loads,
                                   .writes = !loads};
    return access;
}

static void add_atomic(struct insn *insn, uint32_t word, unsigned size)
{
    struct insn_access *access = add_access(insn, word, size, true);
    access->writes = access->atomic = true;
}

static void apply_offset(struct insn *insn, uint32_t word, int64_t offset, enum indexing indexing)
{
    if (insn->access_count && indexing != INDEX_AFTER)
        insn->accesses[0].address.displacement = offset;
    uint8_t base = a64_register_or_sp(word, 5);
    if (indexing != INDEX_NONE)
        insn_assign(insn, base, 64, operation_offset(base, offset));
}

/* Two bits in which odd means write-back, as in pairs and nine-bit offsets. */
static enum indexing indexing_at(uint32_t word, unsigned low)
{
    if (!a64_bit(word, low))
        return INDEX_NONE;
    return a64_bit(word, low + 1) ? INDEX_BEFORE : INDEX_AFTER;
}

/* Between the access and Rt, and Rt2 for a pair. `bits` is the width of a loaded register. */
static void transfer(struct insn *insn, uint32_t word, unsigned bits, bool is_signed)
{
    const struct insn_access *access = &insn->accesses[0];
    unsigned halves = 1u + access->is_pair, each = 8u * access->size / halves;
    for (unsigned i = 0; i < halves; i++) {
        uint8_t reg = a64_register_or_zero(word, 10 * i), memory = (uint8_t)(OPERAND_MEMORY + i);
        if (access->reads)
            insn_assign(insn, reg, bits, operation_copy(memory, each, is_signed));
        else
            insn_assign(insn, memory, each, operation_copy(reg, each, false));
    }
}

/* ld1 to ld4 and their stores, of whole vectors or of one lane. */
static bool decode_structures(uint32_t word, struct insn *insn)
{
    unsigned size;
    if (a64_bit(word, 24)) {
        unsigned lanes = ((unsigned)a64_bit(word, 13) << 1 | a64_bit(word, 21)) + 1;
        unsigned shift = a64_field(word, 14, 15);
        if (shift == 3)
            shift = a64_field(word, 10, 11);
        else if (shift == 2)
            shift += a64_bit(word, 10);
        size = lanes << shift;
    } else {
        static const uint8_t vectors[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
        size = vectors[a64_field(word, 12, 15)] * (a64_bit(word, 30) ? 16u : 8u);
    }
    if (!size)
        return false;
    add_access(insn, word, size, a64_bit(word, 22));
    if (!a64_bit(word, 23))
        return true;
    uint8_t base = a64_register_or_sp(word, 5), step = a64_register_or_zero(word, 16);
    if (step == REGISTER_NONE)
        apply_offset(insn, word, size, INDEX_AFTER);
    else
        insn_assign(insn, base, 64, operation_multiple(base, step, 1));
    return true;
}

/* Exclusives, acquire and release, and compare-and-swap. */
static void decode_ordered(uint32_t word, struct insn *insn)
{
    unsigned shift = a64_field(word, 30, 31);
    bool exclusive = !a64_bit(word, 23), loads = a64_bit(word, 22), two = a64_bit(word, 21);
    uint8_t status = a64_register_or_zero(word, 16);
    if (two && (!exclusive || shift < 2)) {
        add_atomic(insn, word, exclusive ? 8u << shift : 1u << shift);
        insn_writes(insn, status);
        insn->exchange = exclusive ? EXCHANGE_NONE : EXCHANGE_COMPARE;
        insn->expected = status;
        if (exclusive && status < 30)
            insn_writes(insn, (uint8_t)(status + 1));
        return;
    }
    add_access(insn, word, (two ? 2u : 1u) << shift, loads)->atomic = exclusive;
    insn->accesses[0].is_pair = two;
    if (exclusive && !loads) { /* it may fail */
        insn_reads(insn, a64_register_or_zero(word, 0));
        insn_writes(insn, status);
    } else {
        transfer(insn, word, 64, false);
    }
}

static void decode_literal(uint32_t word, uint64_t address, struct insn *insn)
{
    enum {
        WORD,
        DOUBLE_WORD,
        SIGNED_WORD,
        PREFETCH
    } kind = a64_field(word, 30, 31);
    bool vector = a64_bit(word, 26);
    if (kind == PREFETCH)
        return;
    unsigned size = vector || kind == DOUBLE_WORD ? 4u << kind : 4;
    uint64_t literal = address + (uint64_t)a64_signed(word, 5, 23) * 4;
    add_access(insn, word, size, true)->address = address_at(REGISTER_NONE, (int64_t)literal);
    if (!vector)
        transfer(insn, word, 64, kind == SIGNED_WORD);
}

static void decode_pair(uint32_t word, struct insn *insn)
{
    unsigned kind = a64_field(word, 30, 31);
    bool vector = a64_bit(word, 26), loads = a64_bit(word, 22);
    bool with_tag = !vector && !loads && kind == 1;
    unsigned each = vector ? 4u << kind : (kind >= 2 || with_tag ? 8 : 4);
    add_access(insn, word, 2 * each, loads)->is_pair = !vector;
    if (!vector)
        transfer(insn, word, 64, kind == 1);
    apply_offset(insn, word, a64_signed(word, 15, 21) * (with_tag ? 16 : each),
                 indexing_at(word, 23));
}

/* What all forms that move one register share. Returns log2 of the size. */
static unsigned decode_transfer(uint32_t word, struct insn *insn)
{
    enum {
        STORE,
        LOAD,
        SIGNED_TO_64,
        SIGNED_TO_32
    } kind = a64_field(word, 22, 23);
    unsigned shift = a64_field(word, 30, 31);
    if (a64_bit(word, 26)) {
        shift = a64_bit(word, 23) ? 4 : shift;
        add_access(insn, word, 1u << shift, a64_bit(word, 22));
        return shift;
    }
    if (shift == 3 && kind == SIGNED_TO_64) /* a prefetch */
        return shift;
    add_access(insn, word, 1u << shift, kind != STORE);
    transfer(insn, word, kind == SIGNED_TO_32 ? 32 : 64, kind != LOAD);
    return shift;
}

static void decode_atomic(uint32_t word, struct insn *insn)
{
    enum {
        CLEAR_BITS = 1,
        SET_BITS = 3,
        SWAP = 8,
        STORE_64 = 9,
        LOAD_ACQUIRE = 12,
        LOAD_64 = 13
    };
    unsigned shift = a64_field(word, 30, 31), operation = a64_field(word, 12, 15);
    if (operation == LOAD_ACQUIRE) {
        add_access(insn, word, 1u << shift, true);
        transfer(insn, word, 64, false);
    } else if (operation > SWAP && shift == 3) {
        add_access(insn, word, 64, operation == LOAD_64);
        if (operation == LOAD_64)
            insn->written |= (UINT32_C(0xff) << a64_field(word, 0, 4)) & INT32_MAX;
        else if (operation != STORE_64)
            insn_writes(insn, a64_register_or_zero(word, 16));
    } else {
        add_atomic(insn, word, operation > SWAP ? 8 : 1u << shift); /* rcw* take whole words */
        if (operation == SWAP || operation == SET_BITS || operation == CLEAR_BITS)
            insn->exchange = EXCHANGE_SWAP;
        insn_writes(insn, a64_register_or_zero(word, 0));
    }
}

/* The atomics on 128 bits, and rcwcas. */
static void decode_wide_atomic(uint32_t word, struct insn *insn)
{
    bool compares = a64_bit(word, 11), is_pair = !compares || a64_bit(word, 10);
    uint8_t old = a64_register_or_zero(word, 16);
    add_atomic(insn, word, is_pair ? 16 : 8);
    insn_writes(insn, old);
    if (!compares)
        insn_writes(insn, a64_register_or_zero(word, 0));
    else if (is_pair && old < 30)
        insn_writes(insn, (uint8_t)(old + 1));
}

/* ldiapp and stilp, and the ldapr and stlr that step their base as a stack's pointer. */
static void decode_ordered_step(uint32_t word, struct insn *insn)
{
    bool loads = a64_bit(word, 22), is_pair = !a64_bit(word, 23);
    unsigned size = (a64_bit(word, 30) ? 8u : 4u) << is_pair;
    add_access(insn, word, size, loads);
    if (!is_pair) {
        transfer(insn, word, 64, false);
    } else if (loads) {
        insn_writes(insn, a64_register_or_zero(word, 0));
        insn_writes(insn, a64_register_or_zero(word, 16));
    }
    if (!a64_bit(word, 12))
        apply_offset(insn, word, loads ? (int64_t)size : -(int64_t)size,
                     loads ? INDEX_AFTER : INDEX_BEFORE);
}

/* ldraa and ldrab strip a signature from the base, so the register is not the address. */
static void decode_authenticated(uint32_t word, struct insn *insn)
{
    add_access(insn, word, 8, true)->address.opaque = true;
    insn_writes(insn, a64_register_or_zero(word, 0));
    if (a64_bit(word, 11))
        insn_writes(insn, a64_register_or_sp(word, 5));
}

static void decode_single(uint32_t word, struct insn *insn)
{
    if (a64_bit(word, 24)) {
        unsigned shift = decode_transfer(word, insn);
        apply_offset(insn, word, (int64_t)(bits_of(word, 10, 21) << shift), INDEX_NONE);
    } else if (!a64_bit(word, 21)) {
        decode_transfer(word, insn);
        apply_offset(insn, word, a64_signed(word, 12, 20), indexing_at(word, 10));
    } else if (a64_bit(word, 10)) {
        decode_authenticated(word, insn);
    } else if (a64_bit(word, 11)) {
        unsigned shift = decode_transfer(word, insn);
        struct address_expression *address = &insn->accesses[0].address;
        address->index = a64_register_or_zero(word, 16);
        address->index_bits = (uint8_t)(8 << a64_field(word, 13, 14));
        address->index_signed = a64_bit(word, 15);
        address->scale = (uint8_t)(a64_bit(word, 12) ? 1 << shift : 1);
    } else {
        decode_atomic(word, insn);
    }
}

/* Memory tagging. Only stzg and stz2g touch the data. */
static void decode_tags(uint32_t word, struct insn *insn)
{
    if (a64_field(word, 10, 11) == 0) {
        if (a64_bit(word, 22))
            insn_writes(insn, a64_register_or_zero(word, 0));
        return;
    }
    if (a64_bit(word, 22))
        add_access(insn, word, a64_bit(word, 23) ? 32 : 16, false);
    apply_offset(insn, word, a64_signed(word, 12, 20) * 16, indexing_at(word, 10));
}

/* cpy and set. Each core keeps their progress in the registers in a way of its own. */
static void decode_copy_or_set(uint32_t word, struct insn *insn)
{
    struct address_expression *to = &add_access(insn, word, 1, false)->address;
    *to = address_at(a64_register_or_zero(word, 0), 0);
    to->opaque = true;
    insn_writes(insn, a64_register_or_zero(word, 0));
    insn_writes(insn, a64_register_or_zero(word, 5));
    if (a64_field(word, 22, 23) != 3) {
        add_access(insn, word, 1, true)->address = *to;
        insn->accesses[1].address.base = a64_register_or_zero(word, 16);
        insn_writes(insn, a64_register_or_zero(word, 16));
    }
    insn->repeats = true;
}

bool aarch64_decode_memory(uint32_t word, uint64_t address, struct insn *insn)
{
    if ((word & 0xbe000000) == 0x0c000000)
        return decode_structures(word, insn);
    if ((word & 0x3f000000) == 0x08000000) {
        decode_ordered(word, insn);
    } else if ((word & 0x3b000000) == 0x18000000) {
        decode_literal(word, address, insn);
    } else if ((word & 0x38000000) == 0x28000000) {
        decode_pair(word, insn);
    } else if ((word & 0x38000000) == 0x38000000) {
        decode_single(word, insn);
    } else if ((word & 0xff200000) == 0xd9200000) {
        decode_tags(word, insn);
    } else if ((word & 0x3f200c00) == 0x19000000 || (word & 0x3f200c00) == 0x1d000800) {
        /* ldapur and stlur */
        decode_transfer(word, insn);
        apply_offset(insn, word, a64_signed(word, 12, 20), INDEX_NONE);
    } else if ((word & 0x3b200c00) == 0x19000400) {
        decode_copy_or_set(word, insn);
    } else if ((word & 0x3f20ec00) == 0x19000800) {
        decode_ordered_step(word, insn);
    } else if ((word & 0xbf200000) == 0x19200000) {
        decode_wide_atomic(word, insn);
    } else if ((word & 0xffffec00) == 0xd91f0c00) { /* gcsstr */
        add_access(insn, word, 8, false);
    } else {
        return false;
    }
    return true;
}

/* The vector length is not recorded, so only the first element of a plain run is located. */
void aarch64_decode_sve_memory(uint32_t word, struct insn *insn)
{
    bool prefetches = (word & 0xffc08010) == 0x85c00000 || (word & 0xfe60e010) == 0x8400c000;
    if (prefetches)
        return;
    bool loads = a64_field(word, 29, 30) != 3;
    unsigned shift = a64_field(word, 23, 24);
    bool by_register = (word & 0xbe00e000) == 0xa4004000 && (word & 0xffc00000) != 0xe5800000;
    bool at_base = (word & 0xfe1fe000) == 0xa400a000 || (word & 0xfe1fe000) == 0xe400e000;
    if (loads && (by_register || at_base) && shift > a64_field(word, 21, 22))
        shift = 3 - shift; /* a sign-extending load */
    struct address_expression *address = &add_access(insn, word, 1u << shift, loads)->address;
    if (by_register) {
        address->index = a64_register_or_zero(word, 16);
        address->scale = (uint8_t)(1 << shift);
    }
    address->opaque = !by_register && !at_base;
    bool is_contiguous = a64_field(word, 29, 31) == 5 || (word & 0xfe00e000) == 0xe400e000;
    if (address->opaque && !is_contiguous) /* the base may be a vector */
        address->base = REGISTER_NONE;
}

/* A slice of a tile, at a register's offset or at a multiple of the vector length. */
void aarch64_decode_sme_memory(uint32_t word, struct insn *insn)
{
    bool is_whole = a64_field(word, 22, 24) == 4;
    unsigned shift = is_whole ? 0 : a64_bit(word, 24) ? 4 : a64_field(word, 22, 23);
    struct address_expression *address =
        &add_access(insn, word, 1u << shift, !a64_bit(word, 21))->address;
    address->index = is_whole ? REGISTER_NONE : a64_register_or_zero(word, 16);
    address->scale = (uint8_t)(1 << shift);
    address->opaque = is_whole && a64_field(word, 0, 3);
}
