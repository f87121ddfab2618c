#include "decoder/pt/blocks.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>
#include <string.h>

#include "decoder/pt/packet.h"

enum {
    MOST_BLOCKS = 1 << 18, /* then the cache starts afresh, so that memory stays flat */
    MOST_HOPS = 8,
    MODE_BITS = IPT_MODE_LONG | IPT_MODE_DEFAULT_32,
};

struct block_key {
    uint64_t ip, memory, bias, first_time, mode;
};

struct placed_block {
    struct block_key place;
    struct ipt_block *block;
};

struct ipt_blocks *ipt_blocks_create(struct machine *machine)
{
    struct ipt_blocks *blocks = calloc(1, sizeof *blocks);
    if (blocks) {
        blocks->machine = machine;
        blocks->mode = IPT_MODE_LONG;
        blocks->last_time = UINT64_MAX;
        blocks->by_place = TABLE_OF(struct placed_block, struct block_key);
    }
    return blocks;
}

static void forget_all(struct ipt_blocks *blocks)
{
    arena_free(&blocks->arena);
    table_free(&blocks->by_place);
    memset(blocks->recent, 0, sizeof blocks->recent);
    blocks->generation++;
    blocks->epoch++;
}

void ipt_blocks_destroy(struct ipt_blocks *blocks)
{
    if (blocks)
        forget_all(blocks);
    free(blocks);
}

static void start_epoch(struct ipt_blocks *blocks)
{
    blocks->epoch++;
    blocks->span.mapping = NULL;
    blocks->first_time = 0;
    blocks->last_time = UINT64_MAX;
}

void ipt_blocks_set_task(struct ipt_blocks *blocks, uint32_t pid, uint64_t time)
{
    if (pid != blocks->pid || !time != !blocks->time ||
        (time && (time < blocks->first_time || time > blocks->last_time)))
        start_epoch(blocks);
    blocks->pid = pid;
    blocks->time = time;
}

void ipt_blocks_set_mode(struct ipt_blocks *blocks, uint8_t mode)
{
    if ((mode & MODE_BITS) != blocks->mode)
        start_epoch(blocks);
    blocks->mode = mode & MODE_BITS;
}

static enum ipt_exit exit_of(const ZydisDecodedInstruction *insn)
{
    bool is_direct = insn->raw.imm[0].is_relative;
    bool is_far = insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? IPT_EXIT_JUMP : IPT_EXIT_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_far ? IPT_EXIT_FAR_CALL : is_direct ? IPT_EXIT_CALL : IPT_EXIT_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return is_far ? IPT_EXIT_FAR_RETURN : IPT_EXIT_RETURN;
    case ZYDIS_MNEMONIC_MOV:
        return insn->opcode_map == ZYDIS_OPCODE_MAP_0F && insn->opcode == 0x22 &&
                       insn->raw.modrm.reg == 3
                   ? IPT_EXIT_MOVE_TO_CR3
                   : IPT_EXIT_NONE;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
        return IPT_EXIT_SYSCALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
        return IPT_EXIT_SYSRET;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
        return IPT_EXIT_INTERRUPT;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return IPT_EXIT_IRET;
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return IPT_EXIT_VM_ENTRY;
    case ZYDIS_MNEMONIC_PTWRITE:
        return IPT_EXIT_PTWRITE;
    case ZYDIS_MNEMONIC_XBEGIN: /* names its abort handler, but does not branch */
        return IPT_EXIT_NONE;
    default:
        return is_direct && insn->meta.category == ZYDIS_CATEGORY_COND_BR ? IPT_EXIT_CONDITIONAL
                                                                          : IPT_EXIT_NONE;
    }
}

/* The branches of FRED and APX, which Zydis 4 does not know. */
static bool add_new_branch(const uint8_t *code, size_t size, struct ipt_block *block)
{
    static const struct {
        uint8_t bytes[4], opcode_size, length, exit;
    } branches[] = {
        {{0xf2, 0x0f, 0x01, 0xca}, 4, 4, IPT_EXIT_IRET},     /* ERETS */
        {{0xf3, 0x0f, 0x01, 0xca}, 4, 4, IPT_EXIT_IRET},     /* ERETU */
        {{0xd5, 0x00, 0xa1}, 3, 11, IPT_EXIT_INDIRECT_JUMP}, /* JMPABS, which gives a TIP */
    };
    for (size_t i = 0; i < COUNT_OF(branches); i++) {
        if (size < branches[i].length || *code != branches[i].bytes[0] ||
            memcmp(code, branches[i].bytes, branches[i].opcode_size) != 0)
            continue;
        block->lengths[block->count++] = branches[i].length;
        block->size += branches[i].length;
        block->exit = branches[i].exit;
        return true;
    }
    return false;
}

static void decode_block(const struct ipt_blocks *blocks, const uint8_t *code, size_t size,
                         struct ipt_block *block)
{
    ZydisDecoder decoder;
    if (blocks->mode & IPT_MODE_LONG)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (blocks->mode & IPT_MODE_DEFAULT_32)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);

    while (block->exit == IPT_EXIT_NONE && block->count < IPT_BLOCK_INSTRUCTIONS &&
           block->size < size) {
        if ((blocks->mode & IPT_MODE_LONG) &&
            add_new_branch(code + block->size, size - block->size, block))
            return;
        ZydisDecodedInstruction insn;
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code + block->size,
                                                        size - block->size, &insn))) {
            block->is_invalid = !block->count;
            return;
        }
        block->lengths[block->count++] = insn.length;
        block->size += insn.length;
        block->exit = (uint8_t)exit_of(&insn);
        block->target = block->start + block->size + insn.raw.imm[0].value.u;
    }
    if (!(blocks->mode & IPT_MODE_LONG))
        block->target &= UINT32_MAX;
}

static struct ipt_block *read_block(struct ipt_blocks *blocks, uint64_t ip, uint64_t time)
{
    uint8_t code[UINT8_MAX];
    size_t size = machine_read_code(blocks->machine, blocks->pid, time, ip, code, sizeof code);
    struct ipt_block decoded = {.start = ip};
    decode_block(blocks, code, size, &decoded);
    struct ipt_block *block = arena_array(&blocks->arena, 1, sizeof *block + decoded.size);
    if (block) {
        *block = decoded;
        memcpy(block->code, code, decoded.size);
    }
    return block;
}

/*
 * The time to read the code at. Trace time lags until the next timing packet, so code that runs
 * before it seems to be mapped is the next thing that gets mapped there.
 */
static uint64_t find_span(struct ipt_blocks *blocks, uint64_t ip, struct memory_span *span)
{
    uint64_t time = blocks->time;
    *span = blocks->span;
    if (span->mapping && ip >= span->first_address && ip <= span->last_address)
        return time;
    machine_span(blocks->machine, blocks->pid, time, ip, span);
    blocks->first_time = max_u64(blocks->first_time, span->first_time);
    blocks->last_time = min_u64(blocks->last_time, span->last_time);
    if (span->mapping && span->mapping->executable) {
        blocks->span = *span;
        return time;
    }
    for (unsigned hops = 0; hops < MOST_HOPS && time && span->last_time != UINT64_MAX; hops++) {
        uint64_t later = span->last_time + 1;
        machine_span(blocks->machine, blocks->pid, later, ip, span);
        if (span->mapping && span->mapping->executable)
            return later;
    }
    machine_span(blocks->machine, blocks->pid, time, ip, span);
    return time;
}

struct ipt_block *ipt_blocks_load(struct ipt_blocks *blocks, uint64_t ip)
{
    if (blocks->by_place.count >= MOST_BLOCKS)
        forget_all(blocks);
    struct memory_span span;
    uint64_t time = find_span(blocks, ip, &span);
    struct block_key place = {ip, span.memory, span.bias, span.first_time, blocks->mode};
    struct placed_block *entry = table_insert(&blocks->by_place, &place, NULL);
    if (!entry)
        return NULL;
    if (!entry->block)
        entry->block = read_block(blocks, ip, time);
    if (!entry->block)
        return NULL;
    entry->block->epoch = blocks->epoch;
    return blocks->recent[ipt_recent_slot(ip)] = entry->block;
}
