#include "decoder/onward.h"

#include "base/hash.h"
#include "decoder/registers.h"

enum {
    MOST_BEFORE = 24,
    MOST_AFTER = 160,
    MOST_BRANCHES = 16,
    FARTHEST_WRITE = 512,
};

struct state {
    uint64_t ip;
    struct known_registers registers;
};

struct onward_search {
    const struct code_region *region;
    uint64_t made_up; /* how many numbers so far */
    uint64_t accessed;
    uint64_t visited[MOST_AFTER];
    struct state branches[MOST_BRANCHES];
    size_t visited_count, branch_count;
};

/* Made-up numbers lie far apart, so two addresses are close only if they come from the same ones.
 */
static void make_up_unknowns(struct onward_search *search, struct known_registers *registers)
{
    for (uint32_t left = (uint32_t)~registers->mask; left; left &= left - 1)
        known_set(registers, (uint8_t)__builtin_ctz(left), hash_u64(++search->made_up));
}

static void execute(struct onward_search *search, struct state *state, const struct insn *insn)
{
    known_step_over(&state->registers, insn);
    /* What keeps only a few bits of such a number would bring unrelated addresses close. */
    for (unsigned i = 0; i < insn->assignment_count; i++) {
        const struct operation *value = &insn->assignments[i].value;
        if (value->kind > OP_MULTIPLE || value->index_bits < 32)
            state->registers.mask &= ~BIT(insn->assignments[i].target);
    }
    make_up_unknowns(search, &state->registers);
}

/* The pointer is often copied to a safer register before its first use. */
static void lead_up_to(struct onward_search *search, uint64_t ip, struct state *state)
{
    uint64_t path[MOST_BEFORE];
    size_t count = 0;
    while (count < MOST_BEFORE) {
        struct predecessors before;
        code_region_predecessors(search->region, count ? path[count - 1] : ip, &before);
        if (before.count != 1 || before.has_others)
            break;
        path[count++] = before.addresses[0];
    }
    state->ip = ip;
    make_up_unknowns(search, &state->registers);
    struct insn insn;
    while (count && code_region_decode(search->region, path[--count], &insn))
        execute(search, state, &insn);
}

static bool visit(struct onward_search *search, uint64_t ip)
{
    for (size_t i = 0; i < search->visited_count; i++)
        if (search->visited[i] == ip)
            return false;
    if (search->visited_count == MOST_AFTER || !code_region_has(search->region, ip))
        return false;
    search->visited[search->visited_count++] = ip;
    return true;
}

static void note_writes(struct onward_search *search, const struct state *state,
                        const struct insn *insn, struct onward_writes *writes)
{
    for (size_t i = 0; i < insn->access_count && writes->count < MOST_ONWARD_WRITES; i++) {
        uint64_t address;
        if (!insn->accesses[i].writes ||
            !known_address(&state->registers, &insn->accesses[i], &address))
            continue;
        int64_t distance = (int64_t)(address - search->accessed);
        if (distance > -FARTHEST_WRITE && distance < FARTHEST_WRITE)
            writes->distances[writes->count++] = (int16_t)distance;
    }
}

static void follow(struct onward_search *search, struct state state, struct onward_writes *writes)
{
    struct insn insn;
    while (visit(search, state.ip) && code_region_decode(search->region, state.ip, &insn)) {
        note_writes(search, &state, &insn, writes);
        execute(search, &state, &insn);
        if (insn.flow == FLOW_RETURN || (insn.flow == FLOW_JUMP && insn.indirect))
            return;
        if (insn.flow == FLOW_CONDITIONAL && search->branch_count < MOST_BRANCHES) {
            search->branches[search->branch_count] = state;
            search->branches[search->branch_count++].ip = insn.target;
        }
        state.ip = insn.flow == FLOW_JUMP ? insn.target : state.ip + insn.length;
    }
}

void find_onward_writes(const struct code_region *region, uint64_t ip, struct onward_writes *writes)
{
    *writes = (struct onward_writes){0};
    struct insn insn;
    if (!code_region_decode(region, ip, &insn) || insn.access_count != 1)
        return;
    struct onward_search search = {.region = region, .branch_count = 1};
    lead_up_to(&search, ip, &search.branches[0]);
    if (!known_address(&search.branches[0].registers, &insn.accesses[0], &search.accessed))
        return;
    for (size_t next = 0; next < search.branch_count; next++)
        follow(&search, search.branches[next], writes);
}
