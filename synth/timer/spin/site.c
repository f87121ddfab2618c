#include "synth/timer/spin/site.h"

#include "decoder/onward.h"
#include "decoder/registers.h"

enum {
    MOST_SPINS = 4,
    MOST_BORDERS = 8,
    MOST_BRANCHES = 8,
    LONGEST_HELPER = 400, /* bytes up to the tick */
};

struct spin_draft {
    struct spin spin;
    struct operation steps[MAX_STEPS];
    uint8_t step_of_term[MOST_TERMS]; /* plus one */
    struct planned_access polls[MOST_POLLS];
    struct check checks[MOST_SPIN_CHECKS];
    uint64_t borders[MOST_BORDERS];
};

struct site_builder {
    const struct spin_place *place;
    struct arena *arena;
    size_t bytes, count;
    bool failed;
    struct spin spins[MOST_SPINS];
    struct spin_draft draft;
    struct idle_graph graph;
    struct round_trial trial;
};

static uint8_t emit(struct site_builder *builder, uint16_t index)
{
    struct spin_draft *draft = &builder->draft;
    const struct frozen_term *term = &builder->trial.machine.terms[index];
    if (index <= ZERO_TERM)
        return NO_STEP;
    if (term->operation.kind == OP_REGISTER)
        return (uint8_t)(REGISTER_STEP + term->operation.constant);
    if (draft->step_of_term[index])
        return draft->step_of_term[index] - 1;
    struct operation step = term->operation;
    step.a = emit(builder, term->a);
    step.b = emit(builder, term->b);
    size_t *count = &draft->spin.route.steps.count;
    if (*count == MAX_STEPS || (step.a == NO_STEP && term->a != ZERO_TERM) ||
        (step.b == NO_STEP && term->b != ZERO_TERM))
        return NO_STEP;
    draft->spin.route.reads_memory |= step.kind == OP_LOAD;
    draft->steps[(*count)++] = step;
    draft->step_of_term[index] = (uint8_t)*count;
    return (uint8_t)(*count - 1);
}

/* An ip for each call of a function, since it may poll something else in each. */
static uint64_t identity_of(const struct idle_graph *graph, const struct idle_node *node)
{
    uint64_t identity = node->item.ip;
    for (uint8_t call = node->call; call; call = graph->calls[call].caller)
        identity = hash_combine(identity, graph->calls[call].return_address);
    return identity;
}

/* Where nobody is seen to write any of them, the first gets the time: a lock before a stop flag. */
static bool ranks_before(const struct tried_step *a, const struct tried_step *b)
{
    const struct insn_access *x = a->node->item.insn.accesses, *y = b->node->item.insn.accesses;
    if (x->atomic != y->atomic)
        return x->atomic;
    if ((x->address.base == REGISTER_NONE) != (y->address.base == REGISTER_NONE))
        return y->address.base == REGISTER_NONE;
    return a->node->item.ip > b->node->item.ip;
}

static bool goes_on_to_write(const struct site_builder *builder, const struct idle_node *poll)
{
    struct onward_writes writes;
    find_onward_writes(&builder->place->code->region, poll->item.ip, &writes);
    for (size_t i = 0; i < writes.count; i++)
        if (writes.distances[i] == 0)
            return true;
    return false;
}

static void add_polls(struct site_builder *builder)
{
    const struct round_trial *trial = &builder->trial;
    const struct idle_node *tick = builder->graph.nodes;
    struct spin *spin = &builder->draft.spin;
    uint64_t left = trial->polled, identity = 0;
    while (left && spin->route.accesses.count < MOST_POLLS) {
        const struct tried_step *best = NULL, *end = trial->steps + trial->count;
        for (const struct tried_step *step = trial->steps; step < end; step++)
            best = (step->bit & left) && (!best || ranks_before(step, best)) ? step : best;
        if (!best)
            break;
        for (const struct tried_step *step = trial->steps; step < end; step++)
            left &= step->effect.address.print == best->effect.address.print ? ~step->bit : left;
        const struct insn *insn = &best->node->item.insn;
        /* The tick's callers are those of the load only if both are in one call. */
        bool is_exact = best->node->call == tick->call;
        bool is_lock = insn->accesses[0].atomic || (best->bit & trial->taken);
        spin->mark.answers |= !spin->route.accesses.count && goes_on_to_write(builder, best->node);
        builder->draft.polls[spin->route.accesses.count++] = (struct planned_access){
            .ip = is_exact ? best->node->item.ip : tick->item.ip,
            .size = insn->accesses[0].size,
            .flags = SAMPLE_LOAD | (insn->accesses[0].writes ? SAMPLE_STORE : 0) |
                     (is_lock ? SAMPLE_LOCKED : 0) | (is_exact ? SAMPLE_EXACT : 0),
            .address = emit(builder, best->effect.address.term),
            .weight = 1,
            .insn_length = insn->length,
            .anchor = NO_STEP,
            .most = NO_STEP};
        identity = hash_combine(identity, identity_of(&builder->graph, best->node));
    }
    bool only_waits = !trial->scanned && (trial->pauses || trial->is_atomic ||
                                          !(trial->counts || trial->has_inner_loop));
    spin->mark.only_waits = only_waits;
    spin->mark.loop = (hash_u64(identity + only_waits) | 1) & SPIN_LOOPS;
    spin->mark.depth = builder->place->caller_count & 7;
}

static void add_border(struct spin_draft *draft, uint64_t ip)
{
    if (draft->spin.route.approach.count < MOST_BORDERS)
        draft->borders[draft->spin.route.approach.count++] = ip;
}

static bool may_stall(const struct insn *insn)
{
    return insn->flow == FLOW_CALL ||
           (insn->access_count && insn->accesses[0].reads && !insn->accesses[0].implicit);
}

/* Whether the round goes straight from `ip` to the node. A call stands for the return from it. */
static bool leads_to(const struct round_trial *trial, uint64_t ip, const struct idle_node *node)
{
    for (size_t i = 0; i < trial->count; i++) {
        const struct path_insn *from = &trial->steps[i].node->item;
        if (from->ip == ip &&
            (from->insn.flow == FLOW_CALL || trial->steps[(i + 1) % trial->count].node == node))
            return true;
    }
    return false;
}

/* The graph shows the other ways through a callee, and the function's map all others. */
static bool is_entry(struct site_builder *builder, size_t index)
{
    const struct idle_graph *graph = &builder->graph;
    const struct idle_node *node = builder->trial.steps[index].node;
    for (const struct idle_node *from = graph->nodes; from < graph->nodes + graph->count; from++)
        if (from->call &&
            (from->next[0] == node - graph->nodes || from->next[1] == node - graph->nodes) &&
            !leads_to(&builder->trial, from->item.ip, node))
            return true;
    struct path_code *code = builder->place->code;
    struct predecessors before;
    if (node->call || !code_region_has(&code->region, node->item.ip))
        return false;
    code_region_predecessors(&code->region, node->item.ip, &before);
    for (size_t i = 0; i < before.count; i++) {
        struct path_insn item;
        if (leads_to(&builder->trial, before.addresses[i], node))
            continue;
        before.has_others = true;
        add_border(&builder->draft, before.addresses[i]);
        builder->draft.spin.follows_load |= index == builder->trial.tick &&
                                            path_decode(code, before.addresses[i], &item) &&
                                            may_stall(&item.insn);
    }
    return before.has_others;
}

static void add_check(struct site_builder *builder, struct check check, uint16_t left,
                      uint16_t right, uint8_t branch, bool is_fresh)
{
    const struct frozen_term *terms = builder->trial.machine.terms;
    struct spin *spin = &builder->draft.spin;
    if (!left || !right || (is_fresh && (terms[left].is_stale || terms[right].is_stale)))
        return;
    check.left = emit(builder, left);
    check.right = emit(builder, right);
    if (check.left == NO_STEP || check.right == NO_STEP ||
        spin->route.checks.count == MOST_SPIN_CHECKS)
        return;
    spin->branch_of_check[spin->route.checks.count] = branch;
    builder->draft.checks[spin->route.checks.count++] = check;
}

/* One that is fresh tests what was loaded this time round. */
static void check_branch(struct site_builder *builder, const struct tried_step *step, uint8_t bit,
                         bool is_fresh)
{
    const struct frozen_test *test = &step->effect.test;
    uint8_t condition = step->node->item.insn.condition;
    struct check check = {.condition = condition ^ (step->is_taken ? 0 : CONDITION_NOT)};
    if (!condition)
        return;
    add_check(builder, check, test->flags.term, test->flags.term, bit, is_fresh);
    check.bits = test->bits;
    check.is_and = test->is_and;
    if (test->bits)
        add_check(builder, check, test->left.term, test->right.term, bit, is_fresh);
}

/*
 * Walks back from the tick. Up to the first way in, the core is known to have run the round. Beyond
 * it, the registers hold what the round left in them only if the core did not come that way. The
 * last decision before each way in would show that it did not.
 */
static void add_checks(struct site_builder *builder)
{
    const struct round_trial *trial = &builder->trial;
    struct spin *spin = &builder->draft.spin;
    const struct idle_node *tick = trial->steps[trial->tick].node;
    bool has_paused = tick->item.insn.is_pause || tick->yields;
    uint64_t loaded = 0;
    unsigned branches = 0;
    bool entries[MOST_ROUND_STEPS] = {0}, is_traced = false;
    for (size_t i = 0; i < trial->count; i++)
        entries[i] = is_entry(builder, i);
    bool is_certain = !entries[trial->tick];
    spin->is_provable = true;
    size_t certain_steps = 0;
    for (size_t back = 1; back < trial->count && is_certain; back++, certain_steps++) {
        size_t index = (trial->tick + trial->count - back) % trial->count;
        const struct idle_node *node = trial->steps[index].node;
        loaded |= trial->steps[index].bit;
        has_paused |= node->item.insn.is_pause || node->yields;
        is_certain = !entries[index];
    }
    for (size_t back = 1; back <= trial->count; back++) {
        size_t index = (trial->tick + trial->count - back) % trial->count;
        const struct tried_step *step = &trial->steps[index];
        is_traced &= !entries[(index + 1) % trial->count];
        const struct insn *insn = &step->node->item.insn;
        if (step->leaves && !step->node->call)
            add_border(&builder->draft,
                       step->is_taken ? step->node->item.ip + insn->length : insn->target);
        if (back > certain_steps && step->is_forced && !has_paused)
            check_branch(builder, step, 0, true);
        if (back <= certain_steps || !step_decides(trial, step))
            continue;
        bool is_fresh = !(step->effect.test.flags.loads & trial->polled & ~loaded);
        uint8_t bit = branches < MOST_BRANCHES ? (uint8_t)BIT(branches++) : 0;
        if (is_fresh || !has_paused)
            check_branch(builder, step, bit, is_fresh);
        if (has_paused || !step->leaves)
            continue;
        spin->trace |= is_traced ? 0 : bit;
        is_traced = true;
        spin->proof |= bit;
        spin->is_provable &= is_fresh && bit;
    }
}

/* x86 fuses a comparison with its branch, and AArch64 may take the tick on the load itself. */
static bool follows_shared_load(const struct round_trial *trial)
{
    const struct tried_step *last = &trial->steps[(trial->tick + trial->count - 1) % trial->count];
    const struct tried_step *fused =
        &trial->steps[(trial->tick + 2 * trial->count - 2) % trial->count];
    uint64_t loads = last->bit;
    if (trial->machine.arch == ARCH_AARCH64)
        loads |= trial->steps[trial->tick].bit;
    else if (last->node->item.insn.flow == FLOW_CONDITIONAL)
        loads |= fused->bit;
    return loads & trial->shared;
}

static const void *keep(struct site_builder *builder, const void *items, size_t count, size_t size)
{
    const void *copy = count ? arena_copy(builder->arena, items, count, size) : NULL;
    builder->bytes += count * size;
    builder->failed |= count && !copy;
    return copy;
}

#define KEEP(span, array) ((span).items = keep(builder, array, (span).count, sizeof *(array)))

static bool try_round(void *context, const struct idle_round *round)
{
    struct site_builder *builder = context;
    const struct spin_place *place = builder->place;
    struct spin_draft *draft = &builder->draft;
    struct route *route = &draft->spin.route;
    if (!round_is_spin(&builder->trial, &builder->graph, round, place->reader->arch,
                       code_map_has_frame_pointer(place->code->region.map)))
        return true;
    round_follow_tick(&builder->trial);
    memset(draft, 0, sizeof *draft);
    add_polls(builder);
    add_checks(builder);
    draft->spin.follows_poll = follows_shared_load(&builder->trial);
    route->vital_steps = route->access_steps = (uint8_t)route->steps.count;
    KEEP(route->steps, draft->steps);
    KEEP(route->accesses, draft->polls);
    KEEP(route->checks, draft->checks);
    KEEP(route->approach, draft->borders);
    builder->spins[builder->count++] = draft->spin;
    return builder->count < MOST_SPINS;
}

/* Runs the way from the entry to a node. The stack pointer starts at 0, and so counts back. */
static void run_up_to(const struct idle_graph *graph, const struct idle_node *node,
                      struct known_registers *known, uint64_t *link)
{
    if (node == graph->nodes)
        return;
    const struct idle_node *before = &graph->nodes[node->parent];
    const struct insn *insn = &before->item.insn;
    run_up_to(graph, before, known, link);
    for (uint8_t half = OPERAND_MEMORY; operand_is_memory(half) && !before->call; half++) {
        struct insn_access saved = insn_memory(insn, half);
        if (insn_copies(insn, half, AARCH64_LR))
            known_address(known, &saved, link);
    }
    if (before->yields)
        known_step_over(known, insn);
    else
        known_execute(known, insn);
}

/* A helper can be called, come to the tick and return, and be idle throughout. */
static void describe_helper(struct idle_graph *graph, const struct spin_place *place,
                            struct spin_site *site)
{
    uint64_t entry = place->code->region.start;
    if (!graph->returns || place->caller_count || !place->has_binary ||
        place->at.ip - entry > LONGEST_HELPER)
        return;
    idle_graph_build(graph, place, entry);
    const struct idle_node *tick = idle_graph_find(graph, place->at.ip);
    if (!graph->returns || !tick)
        return;
    bool is_arm = place->reader->arch == ARCH_AARCH64;
    uint8_t stack_register = insn_stack_register(place->reader->arch);
    struct known_registers known = {.mask = BIT(stack_register)};
    uint64_t sp = 0, link = is_arm ? INT64_MAX : 0;
    run_up_to(graph, tick, &known, &link);
    site->is_in_helper = known_get(&known, stack_register, &sp);
    site->frame_size = (is_arm ? 0 : 8) - sp;
    site->link_offset = link - sp;
    site->keeps_link = site->link_offset >= site->frame_size;
}

bool spin_site_make(const struct spin_place *place, struct arena *arena, size_t *bytes,
                    struct spin_site *site)
{
    struct site_builder builder; /* large, and filled as it is used */
    builder.place = place;
    builder.arena = arena;
    builder.bytes = builder.count = builder.failed = 0;
    idle_graph_build(&builder.graph, place, place->at.ip);
    idle_graph_rounds(&builder.graph, try_round, &builder);
    site->spins.count = builder.count;
    site->spins.items = keep(&builder, builder.spins, builder.count, sizeof *builder.spins);
    site->function = place->code->region.start;
    if (!builder.count)
        describe_helper(&builder.graph, place, site);
    *bytes += builder.bytes;
    return !builder.failed;
}
