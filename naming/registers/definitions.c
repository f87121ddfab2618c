#include "naming/registers/definitions.h"

#include "base/hash.h"

enum {
    MAX_VISITED = 1024,
    MAX_WAYS_IN = 64,
    MAX_SPILL_DISTANCE = 8, /* instructions */
    SEEN_SLOTS = 4 * MAX_VISITED,
    X86_DX = 3,
    X86_SI = 4,
    X86_DI = 5,
};

enum write {
    WRITE_NONE,
    WRITE_DEFINES,
    WRITE_DESTROYS, /* no correct program uses the value after this */
};

struct definition_search {
    uint32_t queue[MAX_VISITED]; /* offsets in the function */
    size_t count;
    uint32_t seen[SEEN_SLOTS]; /* offsets plus one */
};

uint8_t argument_register(enum arch arch, unsigned index)
{
    if (arch == ARCH_X86_64)
        return index ? X86_SI : X86_DI;
    return (uint8_t)index;
}

static enum write write_by_call(enum arch arch, const struct insn *call, uint8_t reg)
{
    if (reg == RESULT_REGISTER || reg == (arch == ARCH_X86_64 ? X86_DX : 1))
        return WRITE_DEFINES;
    return call->clobbered & BIT(reg) ? WRITE_DESTROYS : WRITE_NONE;
}

static bool writes_slot(const struct routine *routine, uint64_t pc,
                        const struct insn_access *access, struct frame_address slot)
{
    const struct address_expression *address = &access->address;
    struct frame_address base;
    if (!access->writes || address->base == REGISTER_NONE || address->index != REGISTER_NONE ||
        !routine_frame_address(routine, pc, insn_dwarf_register(routine->arch, address->base),
                               &base) ||
        base.anchor != slot.anchor)
        return false;
    uint64_t distance =
        (uint64_t)slot.offset - (uint64_t)base.offset - (uint64_t)address->displacement;
    return distance < access->size || -distance < sizeof(uint64_t);
}

static enum write write_by(const struct routine *routine, uint64_t pc,
                           const struct value_holder *cell)
{
    struct insn insn;
    if (!code_region_decode(&routine->code, pc, &insn))
        return WRITE_DEFINES;
    if (cell->reg != REGISTER_NONE && insn.flow == FLOW_CALL)
        return write_by_call(routine->arch, &insn, cell->reg);
    if (cell->reg != REGISTER_NONE)
        return insn.written & BIT(cell->reg) ? WRITE_DEFINES : WRITE_NONE;
    for (unsigned i = 0; i < insn.access_count && insn.flow != FLOW_CALL; i++)
        if (writes_slot(routine, pc, &insn.accesses[i], cell->slot))
            return WRITE_DEFINES;
    return WRITE_NONE;
}

static bool is_first_visit(struct definition_search *search, uint32_t offset)
{
    size_t slot = hash_u64(offset) % SEEN_SLOTS;
    while (search->seen[slot] && search->seen[slot] != offset + 1)
        slot = (slot + 1) % SEEN_SLOTS;
    bool is_first = !search->seen[slot];
    search->seen[slot] = offset + 1;
    return is_first;
}

static bool fills_gap(const struct routine *routine, uint64_t pc)
{
    struct insn_outline outline;
    size_t size;
    const uint8_t *code = binary_bytes(routine->module->binary, pc, &size);
    return code && insn_outline(routine->arch, code, size, pc, &outline) && outline.is_padding;
}

/* The cases of a large switch all lead to its end. */
struct ways_in {
    uint64_t addresses[MAX_WAYS_IN];
    size_t count;
    bool has_others, is_cut_short;
};

static void add_ways(struct ways_in *ways, const uint64_t *addresses, size_t count)
{
    ways->is_cut_short = count > MAX_WAYS_IN - ways->count;
    for (size_t i = 0; i < count && !ways->is_cut_short; i++)
        ways->addresses[ways->count++] = addresses[i];
}

/* Code that nothing is seen to lead to is a case of a switch, unless it only fills a gap. */
static void find_ways_in(const struct routine *routine, uint64_t pc, struct ways_in *ways)
{
    struct predecessors some;
    ways->count = 0;
    do {
        code_region_more_predecessors(&routine->code, pc, ways->count, &some);
        add_ways(ways, some.addresses, some.count);
    } while (some.count == MAX_PREDECESSORS && some.has_others && !ways->is_cut_short);
    ways->has_others = some.has_others;
    if (ways->count || pc == routine->start || !routine->switches.count || fills_gap(routine, pc))
        return;
    ways->has_others = false;
    add_ways(ways, routine->switches.items, routine->switches.count);
}

/* If `*pc` only gets back what was put on the stack just before, as around a call: goes there. */
static bool find_spill(const struct routine *routine, uint8_t reg, uint64_t *pc)
{
    struct insn insn;
    struct frame_address slot;
    const struct insn_access *access = &insn.accesses[0];
    if (!code_region_decode(&routine->code, *pc, &insn) || reg == REGISTER_NONE ||
        !insn_copies(&insn, reg, OPERAND_MEMORY) || access->size != sizeof(uint64_t) ||
        access->address.base == REGISTER_NONE || access->address.index != REGISTER_NONE ||
        !routine_frame_address(routine, *pc,
                               insn_dwarf_register(routine->arch, access->address.base), &slot))
        return false;
    slot.offset += access->address.displacement;
    uint64_t at = *pc;
    bool has_call = false;
    for (unsigned i = 0; i < MAX_SPILL_DISTANCE; i++) {
        struct predecessors before;
        code_region_predecessors(&routine->code, at, &before);
        if (before.count != 1 ||
            !code_region_decode(&routine->code, at = before.addresses[0], &insn))
            return false;
        has_call |= insn.flow == FLOW_CALL;
        if (insn.flow == FLOW_CALL || !insn.access_count || !writes_slot(routine, at, access, slot))
            continue;
        if (!has_call || !insn_copies(&insn, OPERAND_MEMORY, reg) ||
            access->size != sizeof(uint64_t))
            return false;
        *pc = at;
        return true;
    }
    return false;
}

void definitions_find(const struct routine *routine, uint64_t pc, const struct value_holder *cell,
                      unsigned *budget, struct definitions *found)
{
    struct definition_search search = {.queue = {(uint32_t)(pc - routine->start)}, .count = 1};
    size_t straight = 0, read = 0;
    size_t most = routine->language == LANGUAGE_GO ? MAX_DEFINITIONS : USUAL_DEFINITIONS;
    *found = (struct definitions){0};
    for (size_t next = 0; next < search.count && !found->is_incomplete; next++) {
        struct ways_in before;
        find_ways_in(routine, routine->start + search.queue[next], &before);
        found->reaches_entry |= search.queue[next] == 0;
        found->is_incomplete = before.is_cut_short;
        if (!straight && (before.count != 1 || before.has_others))
            straight = next + 1;
        for (size_t i = 0; i < before.count && !found->is_incomplete; i++) {
            uint32_t offset = (uint32_t)(before.addresses[i] - routine->start);
            if (!is_first_visit(&search, offset))
                continue;
            enum write write = write_by(routine, before.addresses[i], cell);
            uint64_t spill = before.addresses[i];
            /* On the only way here, the slot may be a variable, which has more to tell. */
            if (write == WRITE_DEFINES && straight && find_spill(routine, cell->reg, &spill)) {
                offset = (uint32_t)(spill - routine->start);
                write = is_first_visit(&search, offset) ? WRITE_NONE : WRITE_DESTROYS;
            }
            found->is_incomplete = !*budget || ++read == MAX_VISITED ||
                                   (write == WRITE_DEFINES && found->count == most);
            if (found->is_incomplete)
                break;
            --*budget;
            if (write == WRITE_DEFINES)
                found->pcs[found->count++] = before.addresses[i];
            else if (write == WRITE_NONE)
                search.queue[search.count++] = offset;
        }
    }
    bool is_one_value = !found->is_incomplete && found->count + found->reaches_entry == 1;
    size_t same = is_one_value || !straight ? search.count : straight;
    for (; found->witness_count < min_u64(same, MAX_WITNESSES); found->witness_count++)
        found->witnesses[found->witness_count] =
            routine->start + search.queue[found->witness_count];
}
