#include "pipeline/profile/listing.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/search.h"
#include "base/text.h"
#include "decoder/disassembler.h"
#include "symbols/binary/binary.h"

enum {
    /* Each way from the place; a damaged symbol may claim any size. */
    FARTHEST = 1 << 18,
    LEAST_ADDRESS = 0x10000,
    SHORTEST_STRING = 2,
    SHOWN_STRING = 40,
};

struct lister {
    const struct profile_scope *scope;
    struct function_listing *listing;
    VEC(uint64_t) known; /* addresses at which an instruction is known to start, ascending */
    uint64_t start, end;
    enum arch arch;
    struct disassembler disassembler;
    struct buffer plain, text;
};

/* A constant string says more of stripped code than anything else does. */
static bool say_string(struct buffer *out, const struct image_address *image)
{
    size_t size, length = 0;
    const uint8_t *bytes = binary_bytes(image->binary, image->address, &size);
    if (!bytes || binary_may_hold_variable(image->binary, image->address))
        return false;
    while (length < size && (isprint(bytes[length]) || isspace(bytes[length])))
        length++;
    if (length < SHORTEST_STRING || length == size || bytes[length])
        return false;
    buffer_puts(out, "\"");
    for (size_t i = 0; i < min_u64(length, SHOWN_STRING); i++) {
        const char *escape = bytes[i] == '\n' ? "\\n" : bytes[i] == '\r' ? "\\r" : NULL;
        buffer_append(out, escape ? escape : (const char *)bytes + i, escape ? 2 : 1);
    }
    buffer_puts(out, length > SHOWN_STRING ? "...\"" : "\"");
    return true;
}

/* A recording of code alone maps no data, but that lies where the function's file says. */
static bool find_symbol(const struct lister *lister, uint64_t address, struct symbol *symbol)
{
    const struct code_place *place = &lister->listing->place;
    struct machine *machine = lister->scope->recording->machine;
    struct image_address own;
    if (machine_symbol(machine, place->pid, place->time, address, symbol))
        return true;
    if (!machine_image_address(machine, place->pid, place->time, place->ip, &own) ||
        !binary_symbol(own.binary, address - (place->ip - own.address), symbol))
        return false;
    symbol->start += place->ip - own.address;
    return true;
}

enum number_use {
    USED_AS_ADDRESS,
    USED_AS_IMMEDIATE, /* it may be any number, so only the start of a symbol or string counts */
    USED_WITH_INDEX,   /* the same; and one that the compiler has offset may hit another variable */
};

static bool say_address(struct lister *lister, uint64_t address, enum number_use use,
                        const struct shown_insn *insn)
{
    const struct code_place *place = &lister->listing->place;
    struct machine *machine = lister->scope->recording->machine;
    struct buffer *out = &lister->text;
    struct symbol symbol;
    struct image_address image;
    if (address < LEAST_ADDRESS)
        return false;
    if (find_symbol(lister, address, &symbol)) {
        const char *name = namer_symbol(lister->scope->namer, symbol.name);
        if (!name || (use != USED_AS_ADDRESS && address != symbol.start) ||
            (use == USED_WITH_INDEX && symbol.size <= insn->access_size))
            return false;
        buffer_puts(out, name);
        if (address != symbol.start)
            buffer_printf(out, "+0x%" PRIx64, address - symbol.start);
        return true;
    }
    if (!machine_image_address(machine, place->pid, place->time, address, &image))
        return false;
    if (!insn->has_access && !insn->target && say_string(out, &image))
        return true;
    if (use == USED_AS_ADDRESS)
        buffer_printf(out, "%s+0x%" PRIx64, text_base_name(binary_path(image.binary)),
                      image.address);
    return use == USED_AS_ADDRESS;
}

static const char *with_symbols(struct lister *lister, const struct shown_insn *insn)
{
    const char *at = buffer_text(&lister->plain), *first = at;
    struct buffer *out = &lister->text;
    buffer_truncate(out, 0);
    for (const char *number; !text_starts_with(first, ".inst") && (number = strstr(at, "0x"));) {
        char *end;
        uint64_t value = strtoull(number, &end, 16);
        char before = number > first ? number[-1] : ' ';
        enum number_use use = *end == '('                      ? USED_WITH_INDEX
                              : before == '$' || before == '#' ? USED_AS_IMMEDIATE
                                                               : USED_AS_ADDRESS;
        buffer_append(out, at, (size_t)(number - at));
        if (value == insn->target && value >= lister->start && value < lister->end &&
            (value != lister->start || lister->listing->extent.kind == EXTENT_BLOCK))
            buffer_printf(out, "%" PRIx64, value - lister->listing->extent.bias);
        else if (before == '-' || !say_address(lister, value, use, insn))
            buffer_append(out, number, (size_t)(end - number));
        at = end;
    }
    buffer_puts(out, at);
    return out->failed || lister->plain.failed
               ? NULL
               : arena_strdup(&lister->listing->arena, buffer_text(out));
}

/* Gives 0 unless a whole instruction lies between `ip` and `limit`. */
static size_t read_insn(struct lister *lister, uint64_t limit, struct shown_insn *listed)
{
    const struct recording *recording = lister->scope->recording;
    const struct code_place *place = &lister->listing->place;
    enum arch arch = lister->arch;
    uint8_t bytes[INSN_MAX_LENGTH];
    struct insn insn;
    size_t size = recording_read_code(recording, place->pid, place->time, listed->ip, bytes,
                                      min_u64(sizeof bytes, limit - listed->ip));
    buffer_truncate(&lister->plain, 0);
    size_t length =
        disassemble(&lister->disassembler, arch, bytes, size, listed->ip, &lister->plain);
    if (length && insn_decode(arch, bytes, size, listed->ip, &insn)) {
        listed->target = insn.flow == FLOW_NEXT || insn.indirect ? 0 : insn.target;
        listed->has_access = insn.access_count && !insn.accesses[0].implicit;
        listed->access_size = listed->has_access ? insn.accesses[0].size : 0;
        listed->only_writes = listed->has_access && !insn.accesses[0].reads;
    }
    return length;
}

/* Data between the instructions throws decoding off, until the next start that is known. */
static bool read_insns(struct lister *lister)
{
    struct function_listing *listing = lister->listing;
    struct error error;
    size_t next = 0;
    for (uint64_t ip = lister->start; ip < lister->end;) {
        bool is_known = false;
        for (; next < lister->known.count && lister->known.items[next] <= ip; next++)
            is_known |= lister->known.items[next] == ip;
        uint64_t limit = next < lister->known.count ? lister->known.items[next] : UINT64_MAX;
        struct shown_insn insn = {.ip = ip};
        size_t length = read_insn(lister, limit, &insn);
        listing->has_code |= length;
        if (length || is_known) {
            insn.text = length ? with_symbols(lister, &insn) : "?";
            insn.code = namer_code(lister->scope->namer, listing->place.pid, listing->place.time,
                                   ip, &error);
            if (!insn.text || !insn.code || !VEC_PUSH(&listing->insns, insn))
                return false;
        }
        ip = length ? add_saturating(ip, length) : limit;
    }
    return true;
}

static int order_addresses(const void *first, const void *second)
{
    return compare_u64(*(const uint64_t *)first, *(const uint64_t *)second);
}

/* A 64-bit machine also runs 32-bit code. Without a binary, that shows only in what ran. */
static enum arch arch_of_code(const struct lister *lister)
{
    const struct recording *recording = lister->scope->recording;
    const struct code_place *place = &lister->listing->place;
    enum arch arch = recording_code_arch(recording);
    struct image_address image;
    if (machine_image_address(recording->machine, place->pid, place->time, place->ip, &image))
        return binary_arch(image.binary);
    for (size_t i = 0; arch == ARCH_AARCH64 && i < lister->known.count; i++) {
        uint64_t ip = lister->known.items[i];
        uint8_t word[4] = {0};
        recording_read_code(recording, place->pid, place->time, ip, word, sizeof word);
        if (ip % sizeof word ||
            (load_u32(word) && !insn_decode(arch, word, sizeof word, ip, &(struct insn){0})))
            return ARCH_ARM;
    }
    return arch;
}

/* A caller is given by the last byte of its call. */
static uint64_t start_of_insn(const struct lister *lister, uint64_t ip)
{
    const struct recording *recording = lister->scope->recording;
    const struct code_place *place = &lister->listing->place;
    uint8_t bytes[INSN_MAX_LENGTH];
    size_t size = recording_read_code(recording, place->pid, place->time,
                                      ip + 1 - INSN_LONGEST_CALL, bytes, INSN_LONGEST_CALL);
    size_t length = size == INSN_LONGEST_CALL ? insn_final_call(lister->arch, bytes, size) : 0;
    return length ? ip + 1 - length : ip;
}

/* Where there is no code, the sampled calls are listed too, and all however far. */
static bool list_known(struct lister *lister, const struct profile_function *function)
{
    const struct function_listing *listing = lister->listing;
    uint64_t ip = listing->place.ip;
    bool lacks_code = listing->extent.kind >= EXTENT_MISSING;
    bool ok = !lacks_code || VEC_PUSH(&lister->known, ip);
    for (size_t i = 0; function && i < function->spots.count; i++) {
        const struct profile_spot *spot = &function->spots.items[i];
        uint64_t address = spot->address + listing->extent.bias;
        if (lacks_code ||
            (spot->cost.own && max_u64(address, ip) - min_u64(address, ip) <= FARTHEST))
            ok = ok && VEC_PUSH(&lister->known, address);
    }
    VEC_SORT(&lister->known, order_addresses);
    return ok;
}

/* Without a function, x86 code can be read only from an address that was sampled or returned to. */
static bool find_bounds(struct lister *lister)
{
    const struct function_extent *extent = &lister->listing->extent;
    uint64_t ip = lister->listing->place.ip, start = extent->key.start + extent->bias;
    const uint64_t *known = lister->known.items;
    size_t count = lister->known.count;
    lister->arch = arch_of_code(lister);
    if (extent->kind >= EXTENT_MISSING && count) {
        lister->start = known[0];
        lister->end = add_saturating(known[count - 1], 1);
        return true;
    }
    lister->end = max_u64(add_saturating(ip, 1), min_u64(add_saturating(start, extent->size),
                                                         add_saturating(ip, FARTHEST)));
    if (ip - start <= FARTHEST && (extent->kind == EXTENT_FUNCTION || lister->arch == ARCH_AARCH64))
        lister->start = start;
    else
        lister->start = count && known[0] <= ip ? known[0] : start_of_insn(lister, ip);
    return count || VEC_PUSH(&lister->known, lister->start);
}

static void add_accesses(const struct recording *recording, const struct analysis *analysis,
                         struct function_listing *listing)
{
    VEC_EACH (line, &analysis->lines) {
        VEC_EACH (access, &(*line)->accesses) {
            struct function_extent extent =
                function_at(recording, &(struct code_place){access->pid, access->time, access->ip});
            if (memcmp(&extent.key, &listing->extent.key, sizeof extent.key) != 0)
                continue;
            uint64_t ip = access->ip - extent.bias + listing->extent.bias;
            struct shown_insn *insn = &listing->insns.items[listing_index(listing, ip)];
            if (insn->ip == ip)
                contention_add(&insn->contention, access);
        }
    }
}

bool listing_make(const struct profile_scope *scope, const struct analysis *analysis,
                  const struct profile *profile, const struct code_place *place,
                  struct function_listing *listing)
{
    struct lister lister = {.scope = scope, .listing = listing};
    *listing =
        (struct function_listing){.place = *place, .extent = function_at(scope->recording, place)};
    const struct profile_function *function =
        profile ? profile_find(profile, listing->extent.key) : NULL;
    bool ok =
        function_name_at(scope->recording, scope->namer, &listing->arena, place, &listing->name) &&
        list_known(&lister, function) && find_bounds(&lister) && read_insns(&lister);
    listing->has_decoder = insn_has_decoder(lister.arch);
    VEC_FREE(&lister.known);
    disassembler_free(&lister.disassembler);
    buffer_free(&lister.plain);
    buffer_free(&lister.text);
    if (function)
        listing->cost = function->cost;
    if (!ok || !listing->insns.count)
        return ok;
    for (size_t i = 0; function && i < function->spots.count; i++) {
        const struct profile_spot *spot = &function->spots.items[i];
        uint64_t ip = spot->address + listing->extent.bias;
        struct shown_insn *insn = &listing->insns.items[listing_index(listing, ip)];
        if (ip - insn->ip < INSN_MAX_LENGTH)
            code_cost_add(&insn->cost, spot->cost);
    }
    add_accesses(scope->recording, analysis, listing);
    return true;
}

void listing_free(struct function_listing *listing)
{
    VEC_FREE(&listing->insns);
    arena_free(&listing->arena);
    *listing = (struct function_listing){0};
}

size_t listing_index(const struct function_listing *listing, uint64_t ip)
{
    size_t past = 0;
    SEARCH_PAST(past, listing->insns.count, listing->insns.items[past].ip <= ip);
    return past ? past - 1 : 0;
}

const char *listing_field(struct function_listing *listing, struct namer *namer, size_t index)
{
    struct shown_insn *insn = &listing->insns.items[index];
    if (!insn->field && insn->contention.access)
        insn->field = insn->contention.access->data->field;
    if (!insn->field && insn->has_access)
        insn->field = namer_operand(namer, listing->place.pid, listing->place.time, insn->ip,
                                    insn->only_writes);
    return insn->field = insn->field ? insn->field : "";
}
