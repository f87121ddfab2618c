/* What each row of a line does, and when. */
#include "base/hash.h"
#include "c2c/describe/examine.h"
#include "c2c/model/thresholds.h"

enum {
    SMALLEST_PAGE = 4096,
    /* With this many samples to a moment, the time stamps no longer give their order. */
    COARSE = 32,
    SHUFFLED_MOMENTS = 1024,
};

/*
 * A sample can carry a neighbour's ip. An instruction that plainly reaches another place, such as
 * the push that opens a function, says nothing of this access.
 */
static bool may_reach(const struct examination *exam, const struct row *row,
                      const struct insn_access *access)
{
    const struct machine *machine = exam->setup->recording->machine;
    const struct address_expression *place = &access->address;
    if (place->opaque || place->thread_local)
        return true;
    /* Processes load one binary at different pages. */
    if (place->base == REGISTER_NONE && place->index == REGISTER_NONE)
        return (row->key.address - (uint64_t)place->displacement) % SMALLEST_PAGE < access->size;
    enum arch arch = machine_arch(machine);
    bool is_local = arch != ARCH_AARCH64 && place->base == X86_BP &&
                    place->index == REGISTER_NONE && place->displacement < 0;
    if (!access->implicit && !is_local && place->base != insn_stack_register(arch))
        return true;
    const struct mapping *mapping =
        machine_mapping(machine, row->key.pid, row->first_time, row->key.address);
    if (mapping && mapping->kind == MAPPING_STACK)
        return true;
    /* Anonymous memory may be a thread's stack, but nobody shares its saved registers. */
    return (!mapping || mapping->kind == MAPPING_ANONYMOUS) && !access->implicit &&
           access->size <= 8;
}

/* Hardware gives no size, and samples a read-modify-write as a load; the instruction knows. */
static uint32_t consult_instruction(const struct examination *exam, struct use *use)
{
    const struct row_key *key = &use->row->key;
    bool is_store = key->flags & SAMPLE_STORE;
    struct insn_access access;
    if (!(key->flags & SAMPLE_EXACT) ||
        !refiner_access(exam->refiner, key->pid, use->row->first_time, key->ip, is_store, &access))
        return 0;
    if ((is_store ? !access.writes : !access.reads) || !may_reach(exam, use->row, &access))
        return 0;
    use->reads |= access.reads;
    use->writes |= access.writes;
    use->atomic |= access.atomic;
    return access.size;
}

static struct use use_of_row(const struct examination *exam, const struct row *row)
{
    const struct row_key *key = &row->key;
    uint32_t line_size = exam->setup->line_size;
    struct use use = {
        .row = row,
        .offset = (uint16_t)(key->address & (line_size - 1)),
        .reads = key->flags & SAMPLE_LOAD,
        .writes = key->flags & (SAMPLE_STORE | SAMPLE_LOCKED),
        .atomic = key->flags & SAMPLE_LOCKED,
        .transfer = sampling_transfer(&exam->setup->source->sampling, key->flags, key->level),
    };
    use.stalls = use.transfer == TRANSFER_POSSIBLE;
    uint32_t size = key->size ? (uint32_t)key->size - key->before : consult_instruction(exam, &use);
    use.size = (uint16_t)min_u64(size, line_size - use.offset);
    use.straddles = key->before || use.size < size;
    return use;
}

struct instruction_key {
    uint64_t ip, is_store;
};

/* The ticks that saw an instruction use the line, and the part of them that waited right there. */
struct instruction_time {
    struct instruction_key key;
    double passed, waited;
};

static struct instruction_key instruction_of(const struct row *row)
{
    return (struct instruction_key){row->key.ip, (row->key.flags & SAMPLE_STORE) != 0};
}

/*
 * Ticks land all over a loop that runs freely, and pile up behind an access that misses. That shows
 * in all of an instruction's rows together: one thread and offset may have only a tick or two.
 */
static bool find_stalls_in_ticks(struct scene *scene, const struct sampling *sampling)
{
    struct table times = TABLE_OF(struct instruction_time, struct instruction_key);
    VEC_EACH (use, &scene->uses) {
        const struct row *row = use->row;
        struct instruction_key key = instruction_of(row);
        struct instruction_time *time = table_insert(&times, &key, NULL);
        if (!time) {
            table_free(&times);
            return false;
        }
        time->passed += (double)(row->samples - row->slow_samples) * (double)sampling->tick_ns +
                        (double)row->slow_samples * (double)sampling->slow_tick_ns;
        time->waited += (double)row->cost;
    }
    VEC_EACH (use, &scene->uses) {
        struct instruction_key key = instruction_of(use->row);
        const struct instruction_time *time = table_find(&times, &key);
        use->stalls = time->waited >= (1 - LEAST_PART) * time->passed;
    }
    table_free(&times);
    return true;
}

static int order_moments_by_actor(const void *first, const void *second, void *uses)
{
    const struct moment *a = first, *b = second;
    const struct use *all = uses;
    if (a->time != b->time)
        return compare_u64(a->time, b->time);
    return compare_u64((uint64_t)all[a->row].actor << 32 | a->row,
                       (uint64_t)all[b->row].actor << 32 | b->row);
}

/* Without an order, a thread's samples are taken to be spread over the time in which it has any. */
static bool shuffle_moments(struct scene *scene, uint64_t samples)
{
    uint64_t start = scene->moments.items[0].time;
    VEC_EACH (moment, &scene->moments) {
        struct actor *actor = actor_of_use(scene, &scene->uses.items[moment->row]);
        actor->first_time = actor->last_time ? actor->first_time : moment->time;
        actor->last_time = moment->time + 1;
    }
    size_t count = scene->moments.count;
    for (size_t i = 0; i < count; i++) {
        struct moment moment = scene->moments.items[i];
        const struct actor *actor = actor_of_use(scene, &scene->uses.items[moment.row]);
        uint64_t span = actor->last_time - actor->first_time + SHUFFLED_MOMENTS;
        uint64_t copies =
            min_u64(moment.samples, 1 + (uint64_t)moment.samples * SHUFFLED_MOMENTS / samples);
        for (moment.samples = 1; copies--;) {
            moment.time = max_u64(start, actor->first_time) + hash_u64(scene->moments.count) % span;
            if (!VEC_PUSH(&scene->moments, moment))
                return false;
        }
    }
    scene->moments.count -= count;
    memmove(scene->moments.items, scene->moments.items + count,
            scene->moments.count * sizeof(struct moment));
    return true;
}

static bool add_moments(struct examination *exam, const uint32_t *use_of_row)
{
    struct scene *scene = &exam->scene;
    const struct moments *moments = &exam->line->moments;
    bool has_ties = false, follows_gap = false;
    uint64_t samples = 0, times = 0;
    scene->moments.count = 0;
    if (!VEC_RESERVE(&scene->moments, moments->kept.count))
        return false;
    VEC_EACH (moment, &moments->kept) {
        follows_gap |= moment->follows_gap;
        if (use_of_row[moment->row] == UNKNOWN_ID)
            continue;
        struct moment *copy = &scene->moments.items[scene->moments.count++];
        *copy = *moment;
        copy->row = use_of_row[moment->row] & MOST_ROWS;
        copy->follows_gap = follows_gap;
        bool is_tie = samples && copy[-1].time == copy->time;
        has_ties |=
            is_tie && scene->uses.items[copy[-1].row].actor != scene->uses.items[copy->row].actor;
        times += !is_tie;
        samples += moment->samples;
        follows_gap = false;
    }
    bool has_no_order = samples && (!exam->survey->last_time || (times <= 4 * scene->actors.count &&
                                                                 samples >= COARSE * times));
    scene->is_shuffled = has_no_order;
    if (has_no_order && !shuffle_moments(scene, samples))
        return false;
    if (has_ties || has_no_order)
        qsort_r(scene->moments.items, scene->moments.count, sizeof(struct moment),
                order_moments_by_actor, scene->uses.items);
    return true;
}

/* Elsewhere a rival can be a process outside the recording or the filter. */
static bool rivals_would_show(const struct examination *exam, const struct row *row)
{
    const struct machine *machine = exam->setup->recording->machine;
    const struct mapping *mapping =
        machine_mapping(machine, row->key.pid, row->first_time, row->key.address);
    return filter_is_empty(&exam->setup->filter) &&
           !machine_is_kernel_address(machine, row->key.address) && !(mapping && mapping->shared);
}

static bool add_use(struct examination *exam, const struct row *row)
{
    struct use use = use_of_row(exam, row);
    uint64_t id = actor_of(row->key.tid, row->key.first_cpu);
    struct actor *actor = table_insert(&exam->scene.actors, &id, NULL);
    if (!actor)
        return false;
    if (!actor->samples) {
        struct thread_info thread =
            machine_thread(exam->setup->recording->machine, row->key.tid, row->first_time);
        actor->started = thread.started;
        actor->ended = thread.ended;
    }
    actor->samples += row->samples;
    if (!use.writes)
        actor->read.words[use.offset / 64] |= BIT(use.offset % 64);
    use.actor = (uint32_t)table_index(&exam->scene.actors, actor);
    counts_add_samples(&exam->counts, row->key.flags, row->key.level, true, row->samples);
    return VEC_PUSH(&exam->scene.uses, use);
}

bool examine_uses(struct examination *exam, const struct gathered_line *line, int tenant,
                  struct error *error)
{
    struct scene *scene = &exam->scene;
    exam->line = line;
    exam->counts = (struct counts){0};
    scene->uses.count = exam->names.count = 0;
    table_free(&scene->actors);
    scene->actors = TABLE_OF(struct actor, uint64_t);
    bool ok = VEC_RESERVE(&exam->use_of_row, line->rows.count);
    for (size_t i = 0; ok && i < line->rows.count; i++) {
        bool is_absent = tenant != ALL_TENANTS && exam->tenants.items[i] != tenant;
        exam->use_of_row.items[i] = is_absent ? UNKNOWN_ID : (uint32_t)scene->uses.count;
        ok = is_absent || add_use(exam, &line->rows.items[i]);
    }
    const struct sampling *sampling = &exam->setup->source->sampling;
    ok = ok && (!sampling->tick_ns || find_stalls_in_ticks(scene, sampling));
    scene->rivals_would_show =
        exam->backdrop.shows_transfers && rivals_would_show(exam, line->rows.items);
    const struct row *first = line->rows.items;
    scene->is_recycled =
        !first->key.block && machine_is_recycled(exam->setup->recording->machine, first->key.pid,
                                                 first->first_time, first->key.address);
    return (ok && add_moments(exam, exam->use_of_row.items) &&
            scene_follow(scene, &exam->backdrop, &exam->exchange)) ||
           FAIL_MEMORY(error);
}

void examination_free(struct examination *exam)
{
    scene_free(&exam->scene);
    VEC_FREE(&exam->names);
    VEC_FREE(&exam->tenants);
    VEC_FREE(&exam->use_of_row);
}
