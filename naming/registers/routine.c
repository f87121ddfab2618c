#include "naming/registers/routine.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "naming/regions.h"
#include "symbols/binary/unwind_table.h"

enum {
    MAX_ROUTINE_SIZE = 1 << 20,
    MAX_PLACES = 1 << 18,
    NO_BASE = -2,
    X86_FRAME_POINTER = 6,
    X86_STACK_POINTER = 7,
    AARCH64_FRAME_POINTER = 29,
    AARCH64_STACK_POINTER = 31,
};

struct routine_reader {
    struct name_store *store;
    int frame_base;
    VEC(struct variable_place) places;
};

static bool read_register(const Dwarf_Op *op, int *number)
{
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
        *number = op->atom - DW_OP_reg0;
    return op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31;
}

/* Understands the few expressions that say where a pointer or an object simply is. */
static bool read_place(const struct routine_reader *reader, const Dwarf_Op *ops, size_t count,
                       struct variable_place *place)
{
    place->offset = 0;
    place->kind = PLACE_VALUE;
    if (!count || read_register(&ops[0], &place->base))
        return count == 1;
    if (ops[0].atom >= DW_OP_breg0 && ops[0].atom <= DW_OP_breg31)
        place->base = ops[0].atom - DW_OP_breg0;
    else if (ops[0].atom == DW_OP_fbreg && reader->frame_base != NO_BASE)
        place->base = reader->frame_base;
    else
        return false;
    uint64_t offset = ops[0].number;
    size_t at = 1;
    if (at < count && ops[at].atom == DW_OP_plus_uconst)
        offset += ops[at++].number;
    place->offset = (int64_t)offset;
    if (place->offset < INT32_MIN || place->offset > INT32_MAX)
        return false;
    if (at == count)
        place->kind = PLACE_MEMORY;
    else if (ops[at].atom == DW_OP_deref)
        place->kind = PLACE_INDIRECT;
    return at == count ||
           (at + 1 == count && (ops[at].atom == DW_OP_deref || ops[at].atom == DW_OP_stack_value));
}

static void add_pieces(struct routine_reader *reader, struct variable_place place,
                       const Dwarf_Op *ops, size_t count)
{
    size_t first = 0;
    for (size_t i = 0; i <= count && reader->places.count < MAX_PLACES; i++) {
        if (i < count && ops[i].atom != DW_OP_piece)
            continue;
        place.piece_size = i < count ? (uint32_t)ops[i].number : 0;
        if (first < i && read_place(reader, ops + first, i - first, &place))
            STORE_PUSH(reader->store, &reader->places, place);
        place.piece_offset += place.piece_size;
        first = i + 1;
    }
}

/* A single location holds wherever the variable is in scope. */
static void add_throughout(struct routine_reader *reader, struct variable_place place,
                           Dwarf_Die *scope, const Dwarf_Op *ops, size_t count)
{
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(scope, at, &base, &place.start, &place.end)) > 0;)
        add_pieces(reader, place, ops, count);
}

static void read_variable(struct routine_reader *reader, struct variable_place place,
                          Dwarf_Die *scope)
{
    Dwarf_Attribute location;
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;
    if (!die_location(&place.variable, DW_AT_location, &location))
        return;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&location, at, &base, &start, &end, &ops, &count)) > 0;) {
        place.start = start;
        place.end = end;
        if (start < end && end != (Dwarf_Addr)-1)
            add_pieces(reader, place, ops, count);
        else if (start < end)
            add_throughout(reader, place, scope, ops, count);
    }
}

static void read_scope(struct routine_reader *reader, Dwarf_Die *scope, Dwarf_Die *ranges,
                       struct variable_place place, unsigned depth)
{
    if (depth >= 4 * LIMIT_TYPE_DEPTH)
        return;
    DIE_EACH (die, scope) {
        int tag = dwarf_tag(die);
        struct variable_place inner = place;
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
            inner.variable = *die;
            read_variable(reader, inner, ranges);
        } else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
                   tag == DW_TAG_GNU_formal_parameter_pack) {
            if (tag == DW_TAG_inlined_subroutine) {
                inner.function = *die;
                inner.inlining++;
            }
            bool has_code = dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
            read_scope(reader, die, has_code ? die : ranges, inner, depth + 1);
        }
    }
}

static int read_frame_base(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    int base = NO_BASE;
    if (!die_location(function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation(&attribute, &ops, &count) != 0 || count != 1)
        return NO_BASE;
    read_register(&ops[0], &base);
    return ops[0].atom == DW_OP_call_frame_cfa ? ANCHOR_CFA : base;
}

static void find_switches(struct routine *routine)
{
    VEC(uint64_t) switches = {0};
    struct insn insn;
    for (uint64_t pc = routine->start;
         pc < routine->end && code_region_decode(&routine->code, pc, &insn); pc += insn.length)
        if (insn.flow == FLOW_JUMP && insn.indirect)
            STORE_PUSH(routine->module->store, &switches, pc);
    STORE_KEEP(routine->module->store, &routine->switches, &switches);
}

static void read_routine(struct routine *routine)
{
    struct module *module = routine->module;
    struct symbol symbol;
    size_t size;
    const uint8_t *code = binary_bytes(module->binary, routine->start, &size);
    if (!code || routine->end - routine->start > min_u64(size, MAX_ROUTINE_SIZE))
        return;
    routine->code.start = routine->start;
    routine->code.map = code_map_in_binary(module->binary, routine->arch, routine->start,
                                           routine->end - routine->start, &module->store->arena);
    if (!routine->code.map) {
        module->store->failed = true;
        return;
    }
    find_switches(routine);
    if (binary_symbol(module->binary, routine->start, &symbol) && symbol.start == routine->start)
        routine->symbol = symbol.name;
    routine->is_fragment = routine->symbol && strstr(routine->symbol, ".cold");
    routine->has_debug_info = debug_function_at(module->info, routine->start, &routine->die);
    if (!routine->has_debug_info)
        return;
    routine->language = die_language(&routine->die);
    region_note(&module->types, &routine->die, routine->start);
    struct routine_reader reader = {.store = module->store,
                                    .frame_base = read_frame_base(&routine->die)};
    read_scope(&reader, &routine->die, &routine->die,
               (struct variable_place){.function = routine->die}, 0);
    STORE_KEEP(module->store, &routine->places, &reader.places);
}

struct routine *routine_at(struct module *module, uint64_t pc)
{
    enum arch arch = binary_arch(module->binary);
    uint64_t start, end;
    if ((arch != ARCH_X86_64 && arch != ARCH_AARCH64) ||
        !binary_function_bounds(module->binary, pc, &start, &end))
        return NULL;
    struct routine_entry *entry = store_insert(module->store, &module->routines, &start, NULL);
    if (entry && !entry->routine && (entry->routine = STORE_NEW(module->store, struct routine))) {
        *entry->routine =
            (struct routine){.module = module, .arch = arch, .start = start, .end = end};
        read_routine(entry->routine);
    }
    return entry && entry->routine && entry->routine->code.map ? entry->routine : NULL;
}

uint64_t routine_instruction_at(const struct routine *routine, uint64_t address)
{
    uint64_t start = address;
    while (start > routine->start && address - start < INSN_MAX_LENGTH &&
           !code_region_has(&routine->code, start))
        start--;
    return start;
}

/* The canonical frame address is `*base` + `*offset`. */
static bool frame_rule(Dwarf_CFI *table, uint64_t pc, int *base, int64_t *offset)
{
    Dwarf_Frame *frame;
    Dwarf_Op *ops;
    size_t count;
    if (!table || dwarf_cfi_addrframe(table, pc, &frame) != 0)
        return false;
    bool is_simple =
        dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1 && ops[0].atom == DW_OP_bregx;
    if (is_simple) {
        *base = (int)(ops[0].number & 0xff);
        *offset = (int32_t)ops[0].number2;
    }
    free(frame);
    return is_simple;
}

bool routine_frame_address(const struct routine *routine, uint64_t pc, int base,
                           struct frame_address *address)
{
    struct module *module = routine->module;
    bool is_x86 = routine->arch == ARCH_X86_64;
    bool is_stack = base == (is_x86 ? X86_STACK_POINTER : AARCH64_STACK_POINTER);
    *address = (struct frame_address){.anchor = base};
    if (!is_stack && base != (is_x86 ? X86_FRAME_POINTER : AARCH64_FRAME_POINTER))
        return base == ANCHOR_CFA;
    int rule_base;
    int64_t distance;
    /* No scan runs while names are made, so the table needs no lock. */
    const struct unwind_table *table = binary_unwind_table(module->binary);
    bool has_rule = frame_rule(table ? table->cfi : NULL, pc, &rule_base, &distance) ||
                    (module->info && frame_rule(dwarf_getcfi(binary_dwarf(module->binary)), pc,
                                                &rule_base, &distance));
    if (!has_rule || rule_base != base)
        return is_stack;
    *address = (struct frame_address){ANCHOR_CFA, -distance};
    return true;
}
