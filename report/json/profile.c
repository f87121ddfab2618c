#include "report/json/profile.h"

static void put_memory_cost(struct json_builder *b, json_object *to, const char *name,
                            const struct memory_cost *sum, uint64_t whole)
{
    put_text(b, to, "name", name);
    put_real(b, to, "share", cost_share(sum->cost, whole));
    put_count(b, to, "samples", sum->samples);
    put_count(b, to, "cycles", sum->cycles);
    put_real(b, to, "mean_latency",
             sum->timed_samples ? cost_share(sum->cycles, sum->timed_samples) : -1);
}

static void put_levels(struct json_builder *b, json_object *to, const struct memory_cost *levels,
                       uint64_t whole)
{
    json_object *list = put_array(b, to, "levels");
    for (enum served served = 0; served < SERVED_COUNT; served++)
        if (levels[served].samples)
            put_memory_cost(b, put_object(b, list, NULL), served_name(served), &levels[served],
                            whole);
}

static void put_memory(struct json_builder *b, json_object *to, const struct memory_profile *memory,
                       size_t limit)
{
    put_levels(b, to, memory->levels, memory->scan.cost);
    json_object *list = put_array(b, to, "data");
    for (size_t i = 0; i < min_u64(memory->data.count, limit); i++) {
        const struct memory_data *data = &memory->data.items[i];
        json_object *entry = put_object(b, list, NULL);
        put_memory_cost(b, entry, data->name, &data->sum, memory->scan.cost);
        put_text(b, entry, "function", data->function.name);
        put_levels(b, entry, data->levels, memory->scan.cost);
    }
}

void json_profile_head(struct json_builder *b, json_object *to, const struct profile *profile,
                       const struct memory_profile *memory, size_t limit)
{
    if (profile && profile->metric.name) {
        json_object *basis = put_object(b, to, "profile_basis");
        put_text(b, basis, "event", profile->metric.name);
        put_count(b, basis, "samples", profile->scan.samples);
        put_count(b, basis, "cost", profile->scan.cost);
        put_count(b, basis, "one_in", profile->scan.one_in);
        put_count(b, basis, "gaps", profile->scan.gaps);
    } else {
        put_null(b, to, "profile_basis");
    }
    if (memory && memory->scan.samples)
        put_memory(b, put_object(b, to, "memory"), memory, limit);
    else
        put_null(b, to, "memory");
}

static void put_calls(struct json_builder *b, json_object *list, call_span calls, uint64_t whole)
{
    VEC_EACH (call, &calls) {
        json_object *entry = put_object(b, list, NULL);
        put_text(b, entry, "name", call->function->name.name);
        put_real(b, entry, "share", cost_share(call->cost, whole));
    }
}

void json_profile_function(struct json_builder *b, json_object *to, const struct profile *profile,
                           const struct profile_function *function)
{
    uint64_t whole = profile->scan.cost;
    put_text(b, to, "name", function->name.name);
    put_text(b, to, "binary", function->name.binary);
    put_real(b, to, "share", cost_share(function->cost.own, whole));
    put_real(b, to, "total_share",
             profile->has_callers ? cost_share(function->cost.total, whole) : -1);
    put_count(b, to, "samples", function->samples);
    put_calls(b, put_array(b, to, "callers"), function->callers, whole);
    put_calls(b, put_array(b, to, "callees"), function->callees, whole);
}
