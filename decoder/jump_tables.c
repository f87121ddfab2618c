#include "decoder/jump_tables.h"

#include "base/cursor.h"
#include "decoder/registers.h"

enum {
    LONGEST_TAIL = 8, /* instructions from the load of an entry to the jump */
    MOST_ENTRIES = 4096,
    MOST_ENTRIES_IN_ALL = 1 << 17,
};

/* The code is read in the order of addresses, not as it runs. */
struct table_search {
    struct binary *binary;
    struct known_registers certain;
    /* The last constant of each register: a table's address is often loaded before a loop. */
    struct known_registers likely;
    uint64_t entry_count; /* as the last comparison has it, or 0 */
    size_t budget;
    /* From the last load on. */
    struct insn tail[LONGEST_TAIL];
    size_t tail_length;
    struct known_registers at_load;
    uint64_t table;
};

static uint64_t table_address(const struct table_search *search,
                              const struct address_expression *address)
{
    uint64_t base = 0;
    if (!known_get(&search->certain, address->base, &base) &&
        !(address->scale == 1 && known_get(&search->certain, address->index, &base)))
        known_get(&search->likely, address->base, &base);
    return base + (uint64_t)address->displacement;
}

static bool target_of(const struct table_search *search, uint64_t entry, uint64_t *target)
{
    struct known_registers known = search->at_load;
    const struct insn *jump = &search->tail[search->tail_length - 1];
    known_set(&known, OPERAND_MEMORY, entry);
    for (const struct insn *insn = search->tail; insn < jump; insn++)
        known_execute(&known, insn);
    return jump->through != REGISTER_NONE && known_get(&known, jump->through, target);
}

/* Without a count, the table ends at the first entry that leads to no instruction. */
static void read_table(struct table_search *search, uint64_t from, jump_taker *take, void *context)
{
    size_t size, entry_size = search->tail[0].accesses[0].size;
    const uint8_t *bytes = binary_bytes(search->binary, search->table, &size);
    if (!bytes || !entry_size || entry_size > sizeof(uint64_t))
        return;
    size_t count = min_u64(search->entry_count ? search->entry_count : MOST_ENTRIES,
                           min_u64(size / entry_size, search->budget));
    for (size_t i = 0; i < count; i++, search->budget--) {
        uint64_t entry = 0, to;
        for (size_t at = entry_size; at-- > 0;)
            entry = entry << 8 | bytes[i * entry_size + at];
        if (!target_of(search, entry, &to) || (!take(context, from, to) && !search->entry_count))
            return;
    }
}

static bool may_load_entry(const struct insn *insn)
{
    const struct insn_access *access = &insn->accesses[0];
    return insn->access_count == 1 && !access->writes && !access->implicit &&
           access->address.index != REGISTER_NONE;
}

static void pass_over(struct table_search *search, const struct insn *insn)
{
    const struct insn_comparison *comparison = &insn->comparison;
    uint64_t largest = (uint64_t)comparison->immediate;
    bool is_limit = !comparison->is_and && comparison->right == REGISTER_NONE;
    if (comparison->bits)
        search->entry_count = is_limit && largest < MOST_ENTRIES ? largest + 1 : 0;
    if (insn->flow != FLOW_NEXT) {
        search->tail_length = 0;
        if ((insn->condition & ~CONDITION_NOT) != CONDITION_BELOW_OR_EQUAL)
            search->entry_count = 0;
    }
    known_step_over(&search->certain, insn);
    for (uint64_t left = insn->written & search->certain.mask; left; left &= left - 1) {
        uint8_t reg = (uint8_t)__builtin_ctzll(left);
        known_set(&search->likely, reg, search->certain.values[reg]);
    }
}

void find_table_jumps(struct binary *binary, enum arch arch, uint64_t start, uint64_t last,
                      jump_taker *take, void *context)
{
    struct table_search search = {.binary = binary, .budget = MOST_ENTRIES_IN_ALL};
    size_t size;
    const uint8_t *code = binary_bytes(binary, start, &size);
    struct insn insn;
    for (size_t at = 0; code && at <= last - start && at < size &&
                        insn_decode(arch, code + at, size - at, start + at, &insn);
         at += insn.length) {
        bool loads = may_load_entry(&insn);
        if (loads) {
            search.table = table_address(&search, &insn.accesses[0].address);
            search.at_load = search.likely;
        }
        if (loads || search.tail_length == LONGEST_TAIL)
            search.tail_length = 0;
        if (loads || search.tail_length)
            search.tail[search.tail_length++] = insn;
        if (insn.flow == FLOW_JUMP && insn.indirect && search.tail_length)
            read_table(&search, start + at, take, context);
        pass_over(&search, &insn);
    }
}
