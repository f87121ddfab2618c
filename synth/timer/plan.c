#include "synth/timer/plan.h"

#include "synth/timer/route.h"

enum {
    MOST_FUNCTION_BYTES = 16 << 20,
    MOST_PLAN_BYTES = 48 << 20,
};

struct plan_request {
    struct code_reader *reader;
    const struct code_place *place;
    struct path_code *code;
};

static bool any_ends_in_access(struct insn_path *path, struct path_code *code,
                               const struct predecessors *before)
{
    for (size_t i = 0; i < before->count; i++) {
        path_arrive_from(path, code, before->addresses[i], 2);
        if (path_last_retired_access(path))
            return true;
    }
    return false;
}

static bool add_routes(struct tick_plan *plan, struct insn_path *path, struct path_code *code,
                       const struct predecessors *before, struct route_setting *setting)
{
    plan->routes.items = arena_array(setting->arena, before->count, sizeof(struct route));
    if (!plan->routes.items)
        return false;
    plan->has_unknown_routes = before->has_others;
    setting->bytes += before->count * sizeof(struct route);
    setting->competes = true;
    for (size_t i = 0; i < before->count; i++) {
        path_arrive_from(path, code, before->addresses[i], MAX_BEFORE);
        if (!route_make(path, setting, &plan->routes.items[plan->routes.count++]))
            return false;
    }
    return true;
}

static bool fill_plan(struct tick_plan *plan, struct path_code *code, uint64_t ip, bool is_function,
                      struct route_setting *setting)
{
    struct insn_path path;
    struct predecessors before;
    path_start(&path, code, ip);
    plan->lacks_code = path.end == PATH_TICK;
    if (plan->lacks_code)
        return true;
    /* A repeating instruction has moved its registers on from where the path left them. */
    if (path.items[PATH_TICK].insn.repeats)
        return route_make(&path, setting, &plan->main);
    code_region_predecessors(&code->region, ip, &before);
    plan->past_is_lost = !is_function && before.count == 0;
    if (before.count == 1 && !before.has_others) {
        path_arrive_from(&path, code, before.addresses[0], MAX_BEFORE);
        return route_make(&path, setting, &plan->main);
    }
    if (!route_make(&path, setting, &plan->main))
        return false;
    if (!any_ends_in_access(&path, code, &before))
        return true;
    /* Nothing tells the way from another function apart from those that are seen here. */
    plan->past_is_lost = before.has_outsider;
    return before.has_outsider || add_routes(plan, &path, code, &before, setting);
}

static void sum_up(struct tick_plan *plan)
{
    plan->reads_memory = plan->main.reads_memory;
    VEC_EACH (route, &plan->routes) {
        plan->reads_memory |= route->reads_memory;
        plan->has_rival_access |= route->ends_in_access;
    }
    VEC_EACH (lesson, &plan->main.lessons)
        plan->shows_thread_base |= lesson->address == NO_STEP;
}

static const void *make_plan(void *context, struct arena *arena, size_t *bytes)
{
    const struct plan_request *request = context;
    uint64_t ip = request->place->ip;
    struct tick_plan *plan = ARENA_NEW(arena, struct tick_plan);
    struct code_region *region = &request->code->region;
    bool is_function = true;
    enum veil veil = VEIL_NONE;
    if (!plan || !(machine_is_kernel_address(request->reader->machine, ip)
                       ? code_reader_kernel_region(request->reader, ip, region, &veil)
                       : code_reader_region(request->reader, request->place, region, &is_function)))
        return NULL;
    if (veil > VEIL_PATCHED_NEXT)
        region->map = NULL;
    struct route_setting setting = {.arch = request->reader->arch, .arena = arena};
    setting.has_frame_pointer = region->map && code_map_has_frame_pointer(region->map);
    /* Without a function's bounds, nearness has to do. */
    plan->function = is_function ? region->start : ip & ~UINT64_C(0x3ff);
    plan->lacks_code = !region->map;
    bool ok = !region->map || fill_plan(plan, request->code, ip, is_function, &setting);
    plan->lacks_code |=
        veil == VEIL_PATCHED_NEXT && !plan->main.total_weight && !plan->routes.count;
    plan->is_held_up = veil == VEIL_MASKED;
    sum_up(plan);
    *bytes += sizeof *plan + setting.bytes;
    return ok ? plan : NULL;
}

void plan_store_init(struct plan_store *store)
{
    shared_code_cache_init(&store->functions, MOST_FUNCTION_BYTES);
    shared_code_cache_init(&store->plans, MOST_PLAN_BYTES);
}

void plan_store_release(struct plan_store *store)
{
    shared_code_cache_release(&store->functions);
    shared_code_cache_release(&store->plans);
}

size_t plan_store_size(const struct plan_store *store)
{
    size_t size = 0;
    VEC_EACH (arena, &store->functions.arenas)
        size += (*arena)->size;
    VEC_EACH (arena, &store->plans.arenas)
        size += (*arena)->size;
    return size;
}

void planner_init(struct planner *planner, struct plan_store *store, struct machine *machine)
{
    code_reader_init(&planner->readers[0], machine, &store->functions);
    code_reader_init(&planner->readers[1], machine, &store->functions);
    planner->readers[1].arch = ARCH_I386;
    memset(planner->recent_plans, 0, sizeof planner->recent_plans);
    code_cache_init(&planner->plans, &store->plans, planner->recent_plans,
                    COUNT_OF(planner->recent_plans));
}

void planner_release(struct planner *planner)
{
    code_cache_release(&planner->plans);
    code_reader_release(&planner->readers[0]);
    code_reader_release(&planner->readers[1]);
}

const struct tick_plan *planner_plan(struct planner *planner, const struct code_place *place,
                                     bool is_i386)
{
    struct plan_request request = {&planner->readers[is_i386], place, &planner->code};
    struct code_key key = code_reader_key(request.reader, place);
    path_code_identify(&planner->code, &key);
    return code_cache_get(&planner->plans, &key, make_plan, &request);
}
