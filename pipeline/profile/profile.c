#include "pipeline/profile/profile.h"

#include "base/limits.h"
#include "base/text.h"
#include "pipeline/profile/tally.h"

static int order_functions(const void *first, const void *second)
{
    const struct profile_function *a = first, *b = second;
    int order = compare_u64(b->cost.own, a->cost.own);
    order = order ? order : compare_u64(b->cost.total, a->cost.total);
    order = order ? order : strcmp(a->name.name, b->name.name);
    return order ? order
                 : place_precedes(&b->place, &a->place) - place_precedes(&a->place, &b->place);
}

static int order_calls(const void *first, const void *second)
{
    const struct profile_call *a = first, *b = second;
    return a->cost != b->cost ? compare_u64(b->cost, a->cost)
                              : (a->function > b->function) - (a->function < b->function);
}

static int order_spots(const void *first, const void *second)
{
    const struct profile_spot *a = first, *b = second;
    return compare_u64(a->address, b->address);
}

static bool name_functions(const struct profile_scope *scope, const struct tally *tally,
                           struct profile *profile)
{
    size_t count = tally->functions.count;
    struct profile_function *functions = arena_array(&profile->arena, count + 1, sizeof *functions);
    for (size_t i = 0; functions && i < count; i++) {
        const struct function_tally *sum = table_at(&tally->functions, i);
        functions[i] = (struct profile_function){
            .key = sum->key, .place = sum->place, .cost = sum->cost, .samples = sum->samples};
        if (!function_name_at(scope->recording, scope->namer, &profile->arena, &sum->place,
                              &functions[i].name))
            return false;
    }
    profile->functions.items = functions;
    profile->functions.count = functions ? count : 0;
    VEC_SORT(&profile->functions, order_functions);
    return functions;
}

/* Gives each function room for what was counted in its spans, and empties them. */
static bool make_room(struct profile *profile)
{
    VEC_EACH (function, &profile->functions) {
        size_t calls = function->callers.count + function->callees.count;
        struct profile_call *room = arena_array(&profile->arena, calls + 1, sizeof *room);
        function->spots.items =
            arena_array(&profile->arena, function->spots.count + 1, sizeof *function->spots.items);
        if (!room || !function->spots.items)
            return false;
        function->callers.items = room;
        function->callees.items = room + function->callers.count;
        function->callers.count = function->callees.count = function->spots.count = 0;
    }
    return true;
}

static bool link_functions(const struct tally *tally, struct profile *profile)
{
    struct profile_function **by_index = arena_array(&profile->arena, profile->functions.count + 1,
                                                     sizeof(struct profile_function *));
    if (!by_index)
        return false;
    VEC_EACH (function, &profile->functions)
        by_index[table_index(&tally->functions, table_find(&tally->functions, &function->key))] =
            function;
    const struct call_tally *calls = (const void *)tally->calls.entries;
    const struct spot_tally *spots = (const void *)tally->spots.entries;
    for (size_t i = 0; i < tally->calls.count; i++) {
        by_index[calls[i].key.caller]->callees.count++;
        by_index[calls[i].key.callee]->callers.count++;
    }
    for (size_t i = 0; i < tally->spots.count; i++)
        by_index[spots[i].key.function]->spots.count++;
    if (!make_room(profile))
        return false;
    for (size_t i = 0; i < tally->calls.count; i++) {
        struct profile_function *caller = by_index[calls[i].key.caller];
        struct profile_function *callee = by_index[calls[i].key.callee];
        caller->callees.items[caller->callees.count++] =
            (struct profile_call){callee, calls[i].cost, calls[i].site};
        callee->callers.items[callee->callers.count++] =
            (struct profile_call){caller, calls[i].cost, calls[i].site};
    }
    for (size_t i = 0; i < tally->spots.count; i++) {
        struct profile_function *function = by_index[spots[i].key.function];
        function->spots.items[function->spots.count++] =
            (struct profile_spot){spots[i].key.address, spots[i].cost};
    }
    VEC_EACH (function, &profile->functions) {
        VEC_SORT(&function->callers, order_calls);
        VEC_SORT(&function->callees, order_calls);
        VEC_SORT(&function->spots, order_spots);
    }
    profile->has_callers = tally->calls.count;
    return true;
}

static bool profile_by(const struct profile_scope *scope, const struct profile_request *request,
                       const struct metric *metric, struct profile *profile, struct error *error)
{
    struct tally *tallies[LIMIT_WORKERS] = {0};
    struct metric_taker *takers[LIMIT_WORKERS];
    unsigned count = scope->recording->workers;
    bool ok = true;
    profile_free(profile);
    profile->metric = *metric;
    profile->scan.most_samples = request->most_samples;
    for (unsigned i = 0; ok && i < count; i++) {
        ok = (tallies[i] =
                  tally_create(scope->recording, &profile->scan, request->keeps_spots, error));
        takers[i] = (struct metric_taker *)tallies[i];
    }
    ok = ok && metric_scan(scope, metric, takers, &profile->scan, error);
    for (unsigned i = 1; i < count; i++) {
        ok = ok && (tally_absorb(tallies[0], tallies[i]) || FAIL_MEMORY(error));
        tally_destroy(tallies[i]);
    }
    ok = ok &&
         ((name_functions(scope, tallies[0], profile) && link_functions(tallies[0], profile)) ||
          FAIL_MEMORY(error));
    tally_destroy(tallies[0]);
    return ok;
}

bool profile_make(const struct profile_scope *scope, const struct profile_request *request,
                  struct profile *profile, struct error *error)
{
    *profile = (struct profile){0};
    if (request->metric)
        return profile_by(scope, request, request->metric, profile, error);
    metric_list metrics = {0};
    bool ok = metrics_list(scope->recording, &metrics) || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < metrics.count && !profile->scan.samples; i++)
        ok = profile_by(scope, request, &metrics.items[i], profile, error);
    VEC_FREE(&metrics);
    return ok;
}

void profile_free(struct profile *profile)
{
    arena_free(&profile->arena);
    *profile = (struct profile){0};
}

const struct profile_function *profile_find(const struct profile *profile, struct function_id key)
{
    VEC_EACH (function, &profile->functions)
        if (function->key.origin == key.origin && function->key.start == key.start)
            return function;
    return NULL;
}

bool profile_leads(const struct recording *recording, const struct analysis *analysis)
{
    return !analysis->source || (recording_traces_flow(recording) && analysis->why_inconclusive &&
                                 !analysis->findings.count);
}
