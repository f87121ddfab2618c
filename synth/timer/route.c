#include "synth/timer/route.h"

#include "synth/sample.h"
#include "synth/timer/solver.h"

enum {
    MAX_CHECKS = 6,
    MAX_REGISTER_CHECKS = 2,
    MAX_LESSONS = 6,
    MAX_APPROACH = 6,
};

struct route_builder {
    const struct insn_path *path;
    struct symbolic state;
    struct solver solver;
    struct executed executed[PATH_CAPACITY];
    uint64_t is_private;
    struct planned_access accesses[MAX_PLANNED_ACCESSES];
    uint8_t access_values[MAX_PLANNED_ACCESSES];
    struct check checks[MAX_CHECKS];
    struct lesson lessons[MAX_LESSONS];
    size_t access_count, check_count, lesson_count;
};

static void execute(struct route_builder *builder, const struct insn_path *path,
                    const struct route_setting *setting)
{
    builder->path = path;
    builder->access_count = builder->check_count = builder->lesson_count = 0;
    symbolic_start(&builder->state, setting->arch, setting->has_frame_pointer);
    builder->is_private = 0;
    for (size_t i = path->first; i < path->end; i++) {
        const struct insn *insn = &path->items[i].insn;
        if (i == PATH_TICK)
            symbolic_mark_tick(&builder->state);
        symbolic_execute(&builder->state, insn, &builder->executed[i]);
        bool is_private = true;
        for (unsigned k = 0; k < insn->access_count; k++)
            is_private &= insn->accesses[k].implicit ||
                          symbolic_in_frame(&builder->state, builder->executed[i].addresses[k]);
        builder->is_private |= is_private ? BIT(i) : 0;
    }
    solver_run(&builder->solver, &builder->state);
}

static bool is_planned(const struct route_builder *builder, uint8_t address,
                       const struct planned_access *access)
{
    for (size_t i = 0; i < builder->access_count; i++) {
        const struct planned_access *other = &builder->accesses[i];
        if (builder->access_values[i] == address && other->size == access->size &&
            (other->flags & access->flags) == access->flags)
            return true;
    }
    return false;
}

/* A step for the largest value that an index can have, or NO_STEP. */
static uint8_t emit_most(struct route_builder *builder, uint8_t index)
{
    struct solver *solver = &builder->solver;
    const struct symbolic_value *value = &builder->state.values[index];
    const struct operation *from = &value->definition;
    if (from->kind == OP_SUM && from->a == NO_VALUE && from->b != NO_VALUE && from->scale == 1 &&
        !from->constant && from->index_bits == 32)
        return emit_most(builder, from->b);
    if (from->kind == OP_AND) {
        bool is_second = solver_certainty(solver, from->b) <= solver_certainty(solver, from->a);
        struct operation mask = operation_offset(is_second ? from->b : from->a,
                                                 is_second ? (int64_t)from->constant : 0);
        mask.bits = from->bits;
        return solver_emit_step(solver, mask);
    }
    if (!value->width || value->width > 16)
        return NO_STEP;
    return solver_emit_step(solver, operation_offset(NO_VALUE, (int64_t)BIT(value->width) - 1));
}

/* A load often overwrites its index, and leaves the start of the array. */
static void find_whereabouts(struct route_builder *builder, uint8_t address,
                             struct planned_access *planned)
{
    struct solver *solver = &builder->solver;
    const struct symbolic_value *values = builder->state.values;
    struct operation sum = values[address].definition;
    planned->is_thread_local = values[address].is_thread_local;
    if (planned->is_thread_local || solver_certainty(solver, address) == FROM_REGISTERS)
        return;
    if (sum.kind == OP_SUM && sum.b == NO_VALUE && sum.a != NO_VALUE) {
        uint64_t offset = sum.constant;
        sum = values[sum.a].definition;
        sum.constant += offset;
    }
    if (sum.kind != OP_SUM || sum.b == NO_VALUE)
        return;
    bool is_swapped = sum.scale == 1 && sum.index_bits == 64 &&
                      solver_certainty(solver, sum.b) < solver_certainty(solver, sum.a);
    planned->anchor = solver_emit_step(
        solver, operation_offset(is_swapped ? sum.b : sum.a, (int64_t)sum.constant));
    planned->scale = sum.scale;
    if (planned->anchor != NO_STEP && sum.index_bits >= 32)
        planned->most = emit_most(builder, is_swapped ? sum.a : sum.b);
}

static void add_accesses(struct route_builder *builder, size_t index, uint8_t weight)
{
    const struct path_insn *item = &builder->path->items[index];
    for (unsigned i = 0; i < item->insn.access_count; i++) {
        const struct insn_access *access = &item->insn.accesses[i];
        uint8_t address = builder->executed[index].addresses[i];
        struct planned_access planned = {.ip = item->ip,
                                         .size = access->size,
                                         .flags = (access->reads ? SAMPLE_LOAD : 0) |
                                                  (access->writes ? SAMPLE_STORE : 0) |
                                                  (access->atomic ? SAMPLE_LOCKED : 0),
                                         .weight = weight,
                                         .insn_length = item->insn.length,
                                         .is_past = index < PATH_TICK,
                                         .anchor = NO_STEP,
                                         .most = NO_STEP};
        if (access->implicit || builder->access_count == MAX_PLANNED_ACCESSES ||
            (!weight && is_planned(builder, address, &planned)))
            continue;
        planned.address = solver_emit(&builder->solver, address);
        if (!weight && planned.address == NO_STEP)
            continue;
        if (weight)
            find_whereabouts(builder, address, &planned);
        builder->access_values[builder->access_count] = address;
        builder->accesses[builder->access_count++] = planned;
    }
}

/* The accesses that cost nothing now still show who else uses a line. The nearest come first. */
static void add_witnesses(struct route_builder *builder, const uint8_t *weights)
{
    const struct insn_path *path = builder->path;
    size_t first = path->starts_a_case ? PATH_TICK : path->first;
    for (size_t distance = 0; distance < PATH_CAPACITY; distance++) {
        size_t sides[] = {PATH_TICK + distance, PATH_TICK - 1 - distance};
        for (size_t i = 0; i < COUNT_OF(sides); i++)
            if (sides[i] >= first && sides[i] < path->end && !weights[sides[i]] &&
                !(builder->is_private & BIT(sides[i])))
                add_accesses(builder, sides[i], 0);
    }
}

static void add_check(struct route_builder *builder, struct check check)
{
    if (builder->check_count < MAX_CHECKS && check.left != NO_STEP && check.right != NO_STEP)
        builder->checks[builder->check_count++] = check;
}

/* The instruction whose comparison decided the branch at `index`, or PATH_CAPACITY. */
static size_t deciding_comparison(const struct insn_path *path, size_t index)
{
    for (size_t i = index + 1; i-- > path->first;) {
        if (path->items[i].insn.comparison.bits &&
            (i == index || path->items[i].insn.flow == FLOW_NEXT))
            return i;
        if (path->items[i].insn.may_set_flags)
            break;
    }
    return PATH_CAPACITY;
}

/* Every conditional branch on the way went as the path says. */
static void add_branch_checks(struct route_builder *builder)
{
    const struct insn_path *path = builder->path;
    struct solver *solver = &builder->solver;
    bool flags_survive = builder->state.arch != ARCH_AARCH64;
    for (size_t i = PATH_TICK; i-- > path->first;) {
        const struct path_insn *item = &path->items[i];
        flags_survive &= !item->insn.may_set_flags;
        if (!item->insn.condition || item->insn.target == item->ip + item->insn.length)
            continue;
        bool is_taken = item->insn.target == path->items[i + 1].ip;
        struct check check = {.condition = item->insn.condition ^ (is_taken ? 0 : CONDITION_NOT)};
        size_t source = deciding_comparison(path, i);
        if (flags_survive) {
            check.left = check.right = solver_emit_step(solver, sampled_register(X86_FLAGS));
        } else if (source != PATH_CAPACITY) {
            const struct executed *compared = &builder->executed[source];
            if (solver_certainty(solver, compared->left) > FROM_FRAME ||
                solver_certainty(solver, compared->right) > FROM_FRAME)
                continue;
            check.left = solver_emit(solver, compared->left);
            check.right = solver_emit(solver, compared->right);
            check.bits = path->items[source].insn.comparison.bits;
            check.is_and = path->items[source].insn.comparison.is_and;
        } else {
            continue;
        }
        add_check(builder, check);
    }
}

static bool is_sampled(const struct solver *solver, uint8_t value)
{
    return value == NO_VALUE || (solver_certainty(solver, value) == FROM_REGISTERS &&
                                 solver->solutions[value].step.kind == OP_REGISTER);
}

/* What the path computed is still in the registers, unless a jump table led into its middle. */
static void add_register_checks(struct route_builder *builder)
{
    struct solver *solver = &builder->solver;
    size_t limit = builder->check_count + MAX_REGISTER_CHECKS;
    for (unsigned reg = 0; reg < REGISTER_COUNT && builder->check_count < limit; reg++) {
        uint8_t value = builder->state.at_tick[reg];
        if (value == NO_VALUE || value == LOST_VALUE)
            continue;
        struct operation expected = builder->state.values[value].definition;
        if (solver->solutions[value].step.constant != reg)
            expected = solver->solutions[value].step; /* a copy of another register */
        else if (expected.kind != OP_SUM || !is_sampled(solver, expected.a) ||
                 !is_sampled(solver, expected.b))
            continue;
        struct check check = {.bits = 32, .condition = CONDITION_EQUAL};
        check.left = solver_emit_step(solver, expected);
        check.right = solver_emit_step(solver, sampled_register(reg));
        add_check(builder, check);
    }
}

static void add_lesson(struct route_builder *builder, uint8_t address, uint8_t value, uint8_t size)
{
    struct solver *solver = &builder->solver;
    if (builder->lesson_count == MAX_LESSONS || solver_certainty(solver, value) != FROM_REGISTERS ||
        solver_certainty(solver, address) > FROM_FRAME)
        return;
    struct lesson lesson = {.size = size};
    lesson.address = solver_emit(solver, address);
    lesson.value = solver_emit(solver, value);
    if (lesson.value != NO_STEP && (lesson.address != NO_STEP || address == NO_VALUE))
        builder->lessons[builder->lesson_count++] = lesson;
}

static void add_lessons(struct route_builder *builder)
{
    const struct symbolic *state = &builder->state;
    for (size_t i = 0; i < state->value_count; i++)
        if (state->values[i].definition.kind == OP_THREAD_BASE)
            add_lesson(builder, NO_VALUE, (uint8_t)i, 0);
    for (size_t i = state->cell_count; i-- > 0;) {
        const struct memory_cell *cell = &state->cells[i];
        if (cell->holds_at_tick)
            add_lesson(builder, cell->address, cell->value, cell->size);
    }
}

static const void *keep(struct route_setting *setting, const void *items, size_t count,
                        size_t item_size, bool *ok)
{
    if (!count)
        return NULL;
    const void *copy = arena_copy(setting->arena, items, count, item_size);
    setting->bytes += count * item_size;
    *ok &= copy != NULL;
    return copy;
}

#define KEEP(span, array, length)                                                                  \
    ((span).count = (length), (span).items = keep(setting, array, length, sizeof *(array), &ok))

static bool keep_route(const struct route_builder *builder, struct route_setting *setting,
                       struct route *route)
{
    const struct insn_path *path = builder->path;
    uint64_t approach[MAX_APPROACH];
    size_t approach_count = 0;
    for (size_t i = PATH_TICK; setting->competes && i-- > path->first;) {
        if (approach_count == MAX_APPROACH ||
            (approach_count && path->items[i].insn.flow == FLOW_CONDITIONAL))
            break;
        approach[approach_count++] = path->items[i].ip;
    }
    bool ok = true;
    KEEP(route->steps, builder->solver.steps, builder->solver.step_count);
    KEEP(route->accesses, builder->accesses, builder->access_count);
    KEEP(route->checks, builder->checks, builder->check_count);
    KEEP(route->lessons, builder->lessons, builder->lesson_count);
    KEEP(route->approach, approach, approach_count);
    return ok;
}

bool route_make(const struct insn_path *path, struct route_setting *setting, struct route *route)
{
    struct route_builder builder; /* large, and filled as it is used */
    execute(&builder, path, setting);

    uint8_t weights[PATH_CAPACITY];
    path_blame(path, setting->arch, builder.is_private, weights);
    for (size_t i = path->first; i < path->end; i++)
        if (weights[i])
            add_accesses(&builder, i, weights[i]);
    if (setting->competes)
        add_branch_checks(&builder);
    add_register_checks(&builder);

    size_t retired = path_last_retired_access(path);
    *route = (struct route){.vital_steps = (uint8_t)builder.solver.step_count,
                            .ends_in_access = retired && !(builder.is_private & BIT(retired))};
    for (size_t i = 0; i < builder.access_count; i++)
        route->total_weight += builder.accesses[i].weight;
    for (size_t i = 0; i < route->vital_steps; i++)
        route->reads_memory |= builder.solver.steps[i].kind >= OP_LOAD;
    add_witnesses(&builder, weights);
    route->access_steps = (uint8_t)builder.solver.step_count;
    add_lessons(&builder);
    return keep_route(&builder, setting, route);
}
