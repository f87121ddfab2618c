#include "synth/timer/resolver.h"

#include "synth/timer/spin/ticks.h"

enum {
    LEARNING_ROUNDS = 2, /* a pointer in a slot, and one in what it points to */
    LOWEST_ADDRESS = 4096,
};

struct visit_key {
    uint64_t ip, tid;
};

struct visit {
    struct visit_key key;
    uint64_t count;
};

void resolver_init(struct resolver *resolver)
{
    learnt_memory_init(&resolver->memory);
    resolver->visits = TABLE_OF(struct visit, struct visit_key);
    spin_tallies_init(&resolver->spin_tallies);
}

void resolver_release(struct resolver *resolver)
{
    learnt_memory_clear(&resolver->memory);
    table_free(&resolver->visits);
    table_free(&resolver->spin_tallies);
}

bool check_fails(const struct check *check, const struct results *results)
{
    uint64_t left, right;
    if (!result_of(results, check->left, &left) || !result_of(results, check->right, &right))
        return false;
    uint64_t flags =
        check->bits ? flags_of_comparison(left, right, check->bits, check->is_and) : left;
    return !condition_holds(check->condition, flags);
}

static bool passes_checks(const struct route *route, const struct results *results)
{
    VEC_EACH (check, &route->checks)
        if (check_fails(check, results))
            return false;
    return true;
}

static bool evaluate(const struct route *route, size_t steps, struct tick *tick,
                     struct results *results)
{
    formula_evaluate(route->steps.items, steps, &tick->view, results);
    return passes_checks(route, results);
}

static void note_wishes(struct tick *tick)
{
    struct results results;
    const struct tick_plan *plan = tick->plan;
    if (plan->main.reads_memory)
        evaluate(&plan->main, plan->main.vital_steps, tick, &results);
    VEC_EACH (route, &plan->routes)
        if (route->reads_memory)
            evaluate(route, route->vital_steps, tick, &results);
    if (tick->spin)
        spin_sight(tick, &(struct spin_sighting){0});
}

static void teach(struct tick *tick)
{
    const struct route *route = &tick->plan->main;
    struct results results;
    if (!route->lessons.count || !evaluate(route, route->steps.count, tick, &results))
        return;
    VEC_EACH (lesson, &route->lessons) {
        uint64_t address, value;
        if (!result_of(&results, lesson->value, &value))
            continue;
        if (lesson->address == NO_STEP)
            memory_observe_thread_base(&tick->view, value);
        else if (result_of(&results, lesson->address, &address))
            memory_observe(&tick->view, address, lesson->size, value);
    }
}

static bool can_teach(const struct learnt_memory *memory, const struct tick *tick)
{
    return tick->plan && (function_set_has(&memory->wishers, tick->view.function) ||
                          (memory->wants_thread_base && tick->plan->shows_thread_base));
}

static bool learn_memory(struct learnt_memory *memory, struct tick *ticks, size_t count)
{
    for (int round = 0; round < LEARNING_ROUNDS; round++) {
        size_t wishes = memory->cells.count;
        memory->notes_wishes = true;
        for (size_t i = 0; i < count; i++)
            if (ticks[i].spin || (ticks[i].plan && ticks[i].plan->reads_memory))
                note_wishes(&ticks[i]);
        memory->notes_wishes = false;
        if (memory->cells.count == wishes)
            break;
        for (size_t i = 0; i < count; i++)
            if (can_teach(memory, &ticks[i]))
                teach(&ticks[i]);
        if (!learnt_memory_end_round(memory))
            break;
    }
    return !memory->failed;
}

static bool count_visits(struct table *visits, const struct tick *ticks, size_t count)
{
    struct function_set with_joins = {0};
    for (size_t i = 0; i < count; i++)
        if (ticks[i].spin || (ticks[i].plan && ticks[i].plan->has_rival_access))
            function_set_add(&with_joins, ticks[i].view.function);
    for (size_t i = 0; i < count; i++) {
        if (!function_set_has(&with_joins, ticks[i].view.function))
            continue;
        struct visit *visit =
            table_insert(visits, &(struct visit_key){ticks[i].ip, ticks[i].view.tid}, NULL);
        if (!visit)
            return false;
        visit->count++;
    }
    return true;
}

bool resolver_study(struct resolver *resolver, struct tick *ticks, size_t count)
{
    bool may_spin = false;
    resolver_release(resolver);
    for (size_t i = 0; i < count; i++) {
        may_spin |= ticks[i].spin != NULL;
        ticks[i].view.memory = &resolver->memory;
        ticks[i].view.function = ticks[i].plan ? ticks[i].plan->function : 0;
    }
    return learn_memory(&resolver->memory, ticks, count) &&
           count_visits(&resolver->visits, ticks, count) &&
           (!may_spin || spin_tallies_fill(&resolver->spin_tallies, ticks, count));
}

uint64_t resolver_visits(const struct resolver *resolver, const struct tick *tick, uint64_t ip)
{
    const struct visit *visit =
        table_find(&resolver->visits, &(struct visit_key){ip, tick->view.tid});
    return visit ? visit->count : 0;
}

/*
 * Ticks pile up at a join only behind an access that stalls. A route that ends in none explains
 * about as many as the thread had on that route's last instructions.
 */
static bool is_dismissed(const struct resolver *resolver, const struct tick *tick,
                         const struct route *route)
{
    if (route->ends_in_access)
        return false;
    uint64_t on_the_way = 1;
    VEC_EACH (ip, &route->approach)
        on_the_way += *ip != tick->ip ? resolver_visits(resolver, tick, *ip) : 0;
    return on_the_way * DISMISSAL_RATIO <= resolver_visits(resolver, tick, tick->ip);
}

bool find_address(const struct planned_access *planned, const struct results *results,
                  uint64_t *address)
{
    return result_of(results, planned->address, address) && *address >= LOWEST_ADDRESS;
}

static bool add_lost(const struct planned_access *planned, const struct results *results,
                     struct resolution *resolution)
{
    struct lost_access lost = {planned, 0, planned->size, false};
    uint64_t most = 0;
    if (resolution->lost_count == COUNT_OF(resolution->lost))
        return false;
    if (!find_address(planned, results, &lost.anchor)) {
        lost = (struct lost_access){planned, results->view->sp, 0, planned->is_thread_local};
        if (!lost.is_thread_local && !result_of(results, planned->anchor, &lost.anchor))
            return false;
        if (result_of(results, planned->most, &most) && most <= INT32_MAX)
            lost.reach = most * planned->scale + planned->size;
    }
    resolution->lost[resolution->lost_count++] = lost;
    return true;
}

/* The tick came by one of these routes, so it waited for one of their accesses or for none. */
static bool add_candidates(struct tick *tick, const struct route *const *routes, size_t count,
                           struct resolution *resolution)
{
    for (size_t i = 0; i < count; i++) {
        struct results results;
        evaluate(routes[i], routes[i]->vital_steps, tick, &results);
        VEC_EACH (planned, &routes[i]->accesses)
            if (planned->weight && !add_lost(planned, &results, resolution))
                return false;
    }
    return true;
}

struct route_choice {
    const struct route *route; /* NULL if the past stays open */
    bool is_certain;
    bool misses_access; /* one that may have stalled */
};

static struct route_choice choose_at_join(const struct resolver *resolver, struct tick *tick,
                                          struct resolution *resolution)
{
    const struct route *possible[MAX_ROUTES];
    size_t count = 0;
    bool may_have_stalled = false;
    VEC_EACH (route, &tick->plan->routes) {
        struct results results;
        if (!evaluate(route, route->vital_steps, tick, &results))
            continue;
        possible[count++] = route;
        may_have_stalled |= route->ends_in_access;
    }
    if (count == 1 && !tick->plan->has_unknown_routes)
        return (struct route_choice){.route = possible[0], .is_certain = true};
    if (!may_have_stalled)
        return (struct route_choice){0};
    const struct route *likely = NULL;
    for (size_t i = 0; i < count; i++) {
        if (is_dismissed(resolver, tick, possible[i]))
            continue;
        if (likely)
            return (struct route_choice){.misses_access =
                                             tick->plan->has_unknown_routes ||
                                             !add_candidates(tick, possible, count, resolution)};
        likely = possible[i];
    }
    return (struct route_choice){.route = likely};
}

static void collect_accesses(const struct route_choice *choice, const struct results *results,
                             struct resolution *resolution)
{
    bool misses_access = choice->misses_access;
    VEC_EACH (planned, &choice->route->accesses) {
        uint64_t address = 0;
        if (planned->is_past && !planned->weight && !choice->is_certain)
            continue;
        if (find_address(planned, results, &address))
            resolution->accesses[resolution->count++] = (struct resolved_access){planned, address};
        else if (planned->weight)
            misses_access |= !add_lost(planned, results, resolution);
    }
    resolution->total_weight = choice->route->total_weight;
    resolution->is_guess = !choice->is_certain;
    if (misses_access)
        resolution->blindness = BLIND_NO_ADDRESS;
}

void resolver_resolve(const struct resolver *resolver, struct tick *tick,
                      struct resolution *resolution)
{
    const struct tick_plan *plan = tick->plan;
    resolution->count = resolution->lost_count = resolution->total_weight = 0;
    resolution->is_guess = false;
    resolution->blindness = !plan || !plan->lacks_code ? BLIND_NOT
                            : plan->is_held_up         ? BLIND_HELD_UP
                                                       : BLIND_NO_CODE;
    if (!plan || plan->lacks_code)
        return;
    struct route_choice choice =
        plan->routes.count ? choose_at_join(resolver, tick, resolution) : (struct route_choice){0};
    if (!choice.route) {
        choice.route = &plan->main;
        choice.misses_access |= plan->past_is_lost;
        choice.is_certain = true;
    }
    struct results results;
    if (evaluate(choice.route, choice.route->access_steps, tick, &results))
        collect_accesses(&choice, &results, resolution);
    else if (choice.route->total_weight)
        resolution->blindness = BLIND_NO_ADDRESS;
}
