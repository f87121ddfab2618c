#include "synth/timer/plan.h"

#include "synth/timer/route.h"

enum {
    LONGEST_PROLOGUE = 12,
};

static bool sets_frame_pointer(const struct code_region *function, enum arch arch)
{
    uint64_t ip = function->start;
    struct insn insn;
    for (int i = 0; i < LONGEST_PROLOGUE && code_region_decode(function, ip, &insn); i++) {
        if (insn.written & BIT(insn_frame_register(arch)))
            return insn.effect == EFFECT_ADDRESS &&
                   (insn.value.base == insn_stack_register(arch) ||
                    (arch == ARCH_I386 && insn.value.index == X86_SP));
        ip += insn.length;
    }
    return false;
}

static bool any_ends_in_access(struct path *path, const struct code_region *region,
                               const struct predecessors *before)
{
    for (size_t i = 0; i < before->count; i++) {
        path_arrive_from(path, region, before->addresses[i]);
        if (path_last_retired_access(path))
            return true;
    }
    return false;
}

static bool add_routes(struct tick_plan *plan, struct path *path, const struct code_region *region,
                       struct route_setting *setting)
{
    struct predecessors before;
    code_region_predecessors(region, path->items[PATH_TICK].ip, &before);
    plan->is_join = setting->competes = before.count > 1 || before.has_others;
    /* A repeating instruction has moved its registers on from where the path left them. */
    if (path->items[PATH_TICK].insn.repeats ||
        (plan->is_join && !any_ends_in_access(path, region, &before)))
        return true;
    plan->routes.items = arena_array(setting->arena, before.count, sizeof(struct route));
    if (!plan->routes.items)
        return false;
    setting->bytes += before.count * sizeof(struct route);
    for (size_t i = 0; i < before.count; i++) {
        path_arrive_from(path, region, before.addresses[i]);
        if (!route_make(path, setting, &plan->routes.items[plan->routes.count++]))
            return false;
    }
    plan->has_unknown_routes = before.has_others;
    return true;
}

const struct tick_plan *tick_plan_make(struct code_reader *reader, const struct code_place *place,
                                       struct arena *arena, size_t *bytes)
{
    struct tick_plan *plan = ARENA_NEW(arena, struct tick_plan);
    struct code_region region;
    bool is_function;
    if (!plan || !code_reader_region(reader, place, &region, &is_function))
        return NULL;
    *bytes += sizeof *plan;
    if (!region.map)
        return plan;
    plan->has_code = true;
    /* Without a function's bounds, nearness has to do. */
    plan->function = is_function ? region.start : place->ip & ~UINT64_C(0x3ff);
    struct route_setting setting = {.arch = reader->arch,
                                    .has_frame_pointer =
                                        is_function && sets_frame_pointer(&region, reader->arch),
                                    .arena = arena};
    struct path path;
    path_start(&path, &region, place->ip);
    bool ok =
        route_make(&path, &setting, &plan->onward) && add_routes(plan, &path, &region, &setting);
    *bytes += setting.bytes;
    return ok ? plan : NULL;
}
