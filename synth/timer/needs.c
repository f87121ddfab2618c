/*
 * Works back from each tick's addresses, and from the checks that ruled a route out, to the bits
 * that they were made of. The job is then resolved from what is kept, and any tick that comes out
 * otherwise keeps more.
 */
#include "synth/timer/needs.h"

#include <stdlib.h>

#include "synth/timer/spin/ticks.h"

/* What a tick keeps. */
enum thrift {
    KEEP_DECISIVE,
    KEEP_COMPARED, /* also what the checks that it passed were about */
    KEEP_ALL_READ, /* also each value that it could teach other ticks */
};

/* Memory that is learnt from other ticks. An address of 0 is the thread's base. */
struct needed_cell {
    uint64_t address, tid;
};

struct need_finder {
    struct timer_worker *worker;
    const struct kept_bytes *bytes;
    struct table cells;
    uint8_t *thrifts;       /* by tick */
    struct tick *trial;     /* the ticks as they are kept */
    struct resolver second; /* theirs */
    bool failed;
};

/* Of one tick on one route. */
struct demands {
    struct need_finder *finder;
    const struct tick_view *view;
    struct results results;
    uint64_t bits[MAX_STEPS];
};

static void keep_register(const struct need_finder *finder, const struct tick_view *view,
                          unsigned reg, uint64_t bits)
{
    if (view->registers.mask & BIT(reg))
        keep_word(finder->bytes, view->registers.values + 8 * view->register_places[reg], bits);
}

static void demand(struct demands *demands, uint8_t step, uint64_t bits)
{
    if (step < MAX_STEPS)
        demands->bits[step] |= bits;
    else if (step >= REGISTER_STEP && step != NO_STEP)
        keep_register(demands->finder, demands->view, step - (unsigned)REGISTER_STEP, bits);
}

static void demand_cell(struct demands *demands, uint64_t address)
{
    struct needed_cell cell = {address, demands->view->tid};
    demands->finder->failed |= !table_insert(&demands->finder->cells, &cell, NULL);
}

static void demand_loaded(struct demands *demands, const struct operation *load, uint64_t bits)
{
    const struct tick_view *view = demands->view;
    uint64_t address = 0, value;
    if (load->a != NO_STEP && !result_of(&demands->results, load->a, &address))
        return;
    if (!memory_sampled(view, address, load->bits / 8u, &value)) {
        demand_cell(demands, address);
        return;
    }
    for (uint64_t offset = address - view->sp; bits; offset++, bits >>= 8)
        keep_word(demands->finder->bytes, view->stack.bytes + (offset & ~UINT64_C(7)),
                  (bits & 0xff) << offset % 8 * 8);
}

static uint64_t low_bits(unsigned count)
{
    return extend_bits(UINT64_MAX, count, false);
}

static void pass_back(struct demands *demands, const struct operation *step, uint64_t bits)
{
    if (step->kind == OP_THREAD_BASE) {
        if (!demands->view->in_kernel)
            demand_cell(demands, 0);
        return;
    }
    uint64_t operands = UINT64_MAX;
    if (step->kind == OP_LOAD)
        demand_loaded(demands, step, bits);
    else if (step->kind == OP_AND && step->b == NO_STEP)
        operands = bits & step->constant;
    else if (step->kind == OP_SUM || step->kind == OP_MULTIPLE || step->kind == OP_UNDO_BASE ||
             step->kind == OP_AND || step->kind == OP_OR || step->kind == OP_XOR)
        operands = UINT64_MAX >> __builtin_clzll(bits); /* carries go only upwards */
    demand(demands, step->a, operands);
    demand(demands, step->b,
           step->kind == OP_UNDO_INDEX ? operands : operands & low_bits(step->index_bits));
}

static void demand_lessons(struct demands *demands, const struct route *route, enum thrift thrift)
{
    VEC_EACH (lesson, &route->lessons) {
        struct needed_cell cell = {0, demands->view->tid};
        if (lesson->address != NO_STEP &&
            !result_of(&demands->results, lesson->address, &cell.address))
            continue;
        if (thrift == KEEP_ALL_READ || table_find(&demands->finder->cells, &cell)) {
            demand(demands, lesson->address, UINT64_MAX);
            demand(demands, lesson->value, UINT64_MAX);
        }
    }
}

static bool is_among(const struct planned_access *access, const struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->count; i++)
        if (resolution->accesses[i].planned == access)
            return true;
    return false;
}

static bool is_lost(const struct planned_access *access, const struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->lost_count; i++)
        if (resolution->lost[i].planned == access)
            return true;
    return false;
}

static void keep_for_route(struct need_finder *finder, struct tick *tick, const struct route *route,
                           const struct resolution *resolution, enum thrift thrift)
{
    struct demands demands = {.finder = finder, .view = &tick->view};
    formula_evaluate(route->steps.items, route->steps.count, &tick->view, &demands.results);
    bool is_possible = true;
    VEC_EACH (check, &route->checks) {
        bool fails = check_fails(check, &demands.results);
        is_possible &= !fails;
        if (fails || thrift >= KEEP_COMPARED) {
            demand(&demands, check->left, low_bits(check->bits));
            demand(&demands, check->right, low_bits(check->bits));
        }
    }
    VEC_EACH (access, &route->accesses) {
        bool needs_bounds = thrift == KEEP_ALL_READ || is_lost(access, resolution);
        uint64_t address;
        bool is_known = result_of(&demands.results, access->address, &address);
        if (thrift == KEEP_ALL_READ || is_among(access, resolution) || (needs_bounds && is_known))
            demand(&demands, access->address, UINT64_MAX);
        if (needs_bounds && access->weight) {
            demand(&demands, access->anchor, UINT64_MAX);
            demand(&demands, access->most, UINT64_MAX);
        }
    }
    if (is_possible && route == &tick->plan->main)
        demand_lessons(&demands, route, thrift);
    for (size_t i = route->steps.count; i-- > 0;) {
        const struct operation *step = &route->steps.items[i];
        /* Asking for a value is what makes other ticks teach it. */
        if (step->kind == OP_LOAD && i < route->vital_steps && thrift >= KEEP_COMPARED)
            demand(&demands, step->a, UINT64_MAX);
        if (demands.bits[i] & low_bits(step->bits))
            pass_back(&demands, step, demands.bits[i] & low_bits(step->bits));
    }
}

/* Whether a tick spins rests on the checks that it passes as much as on those that it fails. */
static void keep_for_spins(struct need_finder *finder, struct tick *tick, enum thrift thrift)
{
    VEC_EACH (spin, &tick->spin->spins) {
        struct resolution polls = {.count = spin->route.accesses.count};
        for (size_t i = 0; i < polls.count; i++)
            polls.accesses[i].planned = &spin->route.accesses.items[i];
        keep_for_route(finder, tick, &spin->route, &polls,
                       thrift > KEEP_COMPARED ? thrift : KEEP_COMPARED);
    }
}

/* A tick that teaches a value may itself need another. */
static void keep_for_all(struct need_finder *finder)
{
    struct timer_worker *worker = finder->worker;
    uint8_t stack_register = insn_stack_register(worker->planner.readers[0].arch);
    for (size_t known = SIZE_MAX; known != finder->cells.count;) {
        known = finder->cells.count;
        for (size_t i = 0; i < worker->ticks.count; i++) {
            struct tick *tick = &worker->ticks.items[i];
            if (!tick->plan || tick->plan->lacks_code)
                continue;
            keep_register(finder, &tick->view, stack_register, UINT64_MAX);
            struct resolution resolution;
            resolver_resolve(&worker->resolver, tick, &resolution);
            keep_for_route(finder, tick, &tick->plan->main, &resolution, finder->thrifts[i]);
            VEC_EACH (route, &tick->plan->routes)
                keep_for_route(finder, tick, route, &resolution, finder->thrifts[i]);
            if (tick->spin)
                keep_for_spins(finder, tick, finder->thrifts[i]);
        }
    }
}

static bool resolve_alike(struct need_finder *finder, size_t index)
{
    struct resolution true_one, trial;
    resolver_resolve(&finder->worker->resolver, &finder->worker->ticks.items[index], &true_one);
    resolver_resolve(&finder->second, &finder->trial[index], &trial);
    for (size_t i = 0; i < min_u64(trial.lost_count, true_one.lost_count); i++)
        if (trial.lost[i].planned != true_one.lost[i].planned ||
            trial.lost[i].anchor != true_one.lost[i].anchor ||
            trial.lost[i].reach != true_one.lost[i].reach)
            return false;
    return trial.count == true_one.count && trial.lost_count == true_one.lost_count &&
           trial.total_weight == true_one.total_weight && trial.blindness == true_one.blindness &&
           memcmp(trial.accesses, true_one.accesses, trial.count * sizeof *trial.accesses) == 0;
}

/* False if a tick is to keep more. Where it already does, the fault lies with those it learns from.
 */
static bool is_enough(struct need_finder *finder)
{
    const struct timer_worker *worker = finder->worker;
    finder->failed |= !resolver_study(&finder->second, finder->trial, worker->ticks.count);
    bool enough = true;
    for (size_t i = 0; i < worker->ticks.count && !finder->failed; i++) {
        if (finder->thrifts[i] == KEEP_ALL_READ || resolve_alike(finder, i))
            continue;
        enough = false;
        if (finder->thrifts[i]++ == KEEP_DECISIVE)
            continue;
        for (size_t other = 0; other < worker->ticks.count; other++)
            if (finder->trial[other].view.tid == finder->trial[i].view.tid)
                finder->thrifts[other] = KEEP_ALL_READ;
    }
    return enough;
}

static void prepare_trial(struct need_finder *finder)
{
    for (size_t i = 0; i < finder->worker->ticks.count; i++) {
        finder->trial[i] = finder->worker->ticks.items[i];
        struct tick_view *view = &finder->trial[i].view;
        if (view->registers.values)
            view->registers.values = kept_place(finder->bytes, view->registers.values);
        if (view->stack.bytes)
            view->stack.bytes = kept_place(finder->bytes, view->stack.bytes);
    }
}

bool timer_keep_needed(const struct timer_source *timer, struct timer_worker *worker,
                       const struct kept_bytes *bytes, size_t size)
{
    if (!timer_study_records(timer, worker, cursor_over(bytes->original, size)))
        return false;
    struct need_finder finder = {.worker = worker,
                                 .bytes = bytes,
                                 .cells = TABLE_OF(struct needed_cell, struct needed_cell),
                                 .thrifts = calloc(worker->ticks.count + 1, 1),
                                 .trial = calloc(worker->ticks.count + 1, sizeof *finder.trial)};
    resolver_init(&finder.second);
    finder.failed = !finder.thrifts || !finder.trial;
    if (!finder.failed) {
        prepare_trial(&finder);
        do
            keep_for_all(&finder);
        while (!is_enough(&finder));
    }
    resolver_release(&finder.second);
    table_free(&finder.cells);
    free(finder.thrifts);
    free(finder.trial);
    return !finder.failed;
}
