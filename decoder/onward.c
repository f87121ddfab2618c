#include "decoder/onward.h"

enum {
    MOST_BEFORE = 24,
    MOST_AFTER = 160,
    MOST_BRANCHES = 16,
    FARTHEST_WRITE = 512,
};

/* An unknown value plus a constant. Origin 0 stands for zero. */
struct term {
    uint64_t origin, offset;
};

struct state {
    uint64_t ip;
    struct term registers[REGISTER_COUNT];
};

struct onward_search {
    enum arch arch;
    const struct code_region *region;
    uint64_t origins; /* the last one handed out */
    struct term accessed;
    uint64_t visited[MOST_AFTER];
    struct state branches[MOST_BRANCHES];
    size_t visited_count, branch_count;
};

static struct term unknown(struct onward_search *search)
{
    return (struct term){++search->origins, 0};
}

static struct term term_of(struct onward_search *search, const struct state *state,
                           const struct address_expression *expression)
{
    if (expression->index != REGISTER_NONE || expression->thread_local || expression->opaque ||
        expression->narrow)
        return unknown(search);
    struct term term = {0};
    if (expression->base < REGISTER_COUNT)
        term = state->registers[expression->base];
    term.offset += (uint64_t)expression->displacement;
    return term;
}

static void execute(struct onward_search *search, struct state *state, const struct insn *insn)
{
    bool is_copy = insn->effect == EFFECT_ADDRESS && insn->result < REGISTER_COUNT;
    struct term result = is_copy ? term_of(search, state, &insn->value) : (struct term){0};
    uint64_t lost =
        insn->written | (insn->flow == FLOW_CALL ? ~insn_preserved_registers(search->arch) : 0);
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        if (lost & BIT(reg))
            state->registers[reg] = unknown(search);
    if (is_copy && (insn->result_bits == 64 || !result.origin))
        state->registers[insn->result] = result;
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
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        state->registers[reg] = unknown(search);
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
        struct term term = term_of(search, state, &insn->accesses[i].address);
        int64_t distance = (int64_t)(term.offset - search->accessed.offset);
        if (insn->accesses[i].writes && term.origin == search->accessed.origin &&
            distance > -FARTHEST_WRITE && distance < FARTHEST_WRITE)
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

void find_onward_writes(enum arch arch, const struct code_region *region, uint64_t ip,
                        struct onward_writes *writes)
{
    *writes = (struct onward_writes){0};
    struct insn insn;
    if (!code_region_decode(region, ip, &insn) || insn.access_count != 1)
        return;
    struct onward_search search = {.arch = arch, .region = region, .branch_count = 1};
    lead_up_to(&search, ip, &search.branches[0]);
    search.accessed = term_of(&search, &search.branches[0], &insn.accesses[0].address);
    for (size_t next = 0; next < search.branch_count; next++)
        follow(&search, search.branches[next], writes);
}
