/* Turns an examined line into the one that is shown. */
#include <math.h>

#include "base/search.h"
#include "c2c/describe/subject.h"
#include "pipeline/findings/builder.h"

enum {
    MOST_HANDOVERS = 500,
};

struct rivalry_key {
    uint32_t first, second;
};

struct rivalry_sum {
    struct rivalry_key key;
    double all, staying;
};

enum rivalry_kind {
    BETWEEN_THREADS,
    BETWEEN_NODES,
    BETWEEN_ACCESSES,
};

static uint32_t side_of(const struct examination *exam, uint32_t use_index, enum rivalry_kind kind)
{
    const struct use *use = &exam->scene.uses.items[use_index];
    if (kind == BETWEEN_NODES)
        return use->row->key.node;
    return kind == BETWEEN_THREADS ? use->row->key.tid : use->access;
}

static int order_rivalries(const void *first, const void *second)
{
    const struct rivalry *a = first, *b = second;
    int order =
        compare_u64(b->on_same_bytes + b->on_other_bytes, a->on_same_bytes + a->on_other_bytes);
    return order ? order
                 : compare_u64((uint64_t)a->first << 32 | a->second,
                               (uint64_t)b->first << 32 | b->second);
}

static const struct rivalry *list_rivalries(struct builder *builder, enum rivalry_kind kind,
                                            size_t *count)
{
    const struct examination *exam = builder->exam;
    struct table table = TABLE_OF(struct rivalry_sum, struct rivalry_key);
    VEC_EACH (clash, &exam->scene.clashes) {
        uint32_t a = side_of(exam, clash->earlier, kind), b = side_of(exam, clash->later, kind);
        struct rivalry_key key = {a < b ? a : b, a < b ? b : a};
        struct rivalry_sum *sum = table_insert(&table, &key, NULL);
        builder->failed |= !sum;
        if (sum) {
            sum->all += clash->weight;
            sum->staying += clash->weight * clash_staying(&exam->scene, builder->contacts, clash);
        }
    }
    struct rivalry *list = builder_array(builder, table.count, sizeof *list);
    *count = list ? table.count : 0;
    for (size_t i = 0; i < *count; i++) {
        const struct rivalry_sum *sum = table_at(&table, i);
        uint64_t all = max_u64(1, (uint64_t)(sum->all + 0.5));
        uint64_t staying = (uint64_t)((double)all * sum->staying / sum->all + 0.5);
        list[i] = (struct rivalry){sum->key.first, sum->key.second, staying, all - staying};
    }
    sort_items(list, *count, sizeof *list, order_rivalries);
    table_free(&table);
    return list;
}

static bool is_only_hyperthreads(const struct examination *exam)
{
    VEC_EACH (conflict, &exam->scene.conflicts) {
        uint32_t core = place_of_cpu(exam->setup, cpu_of_moment(&exam->scene, conflict->from)).core;
        if (core == UNKNOWN_ID ||
            core != place_of_cpu(exam->setup, cpu_of_moment(&exam->scene, conflict->to)).core)
            return false;
    }
    return exam->scene.conflicts.count;
}

static void add_home_nodes(struct builder *builder, struct line *line)
{
    const struct gathered_line *raw = builder->exam->line;
    const struct perf_features *features = &builder->exam->setup->recording->file->features;
    for (uint32_t i = 0; i < raw->physical_count; i++) {
        size_t low = 0;
        SEARCH_PAST(low, features->memory.count,
                    features->memory.items[low].end <= raw->physical[i]);
        if (low < features->memory.count && features->memory.items[low].start <= raw->physical[i])
            builder_add_id(builder, features->memory.items[low].node);
    }
    line->home_nodes = builder_take_ids(builder);
    line->physical_addresses = raw->physical_count;
}

static int order_threads(const void *first, const void *second)
{
    const struct line_thread *a = first, *b = second;
    if (a->cost != b->cost)
        return compare_u64(b->cost, a->cost);
    return a->tid != b->tid || !a->cpus.count || !b->cpus.count
               ? compare_u64(a->tid, b->tid)
               : compare_u64(a->cpus.items[0], b->cpus.items[0]);
}

static int order_uses_by_actor(const void *a, const void *b)
{
    return compare_u64((*(const struct use *const *)a)->actor,
                       (*(const struct use *const *)b)->actor);
}

static void add_cpus_of_threads(struct builder *builder, struct line_thread *threads)
{
    VEC(const struct use *) uses = {0};
    VEC_EACH (use, &builder->exam->scene.uses)
        builder->failed |= !VEC_PUSH(&uses, use);
    VEC_SORT(&uses, order_uses_by_actor);
    VEC_EACH (use, &uses) {
        builder_add_cpus(builder, (*use)->row);
        if (use + 1 == uses.items + uses.count || use[1]->actor != (*use)->actor)
            threads[(*use)->actor].cpus = builder_take_ids(builder);
    }
    VEC_FREE(&uses);
}

static void add_use_to_thread(const struct examination *exam, const struct use *use,
                              struct line_thread *thread)
{
    const struct row *row = use->row;
    if (!thread->loads && !thread->stores) {
        struct thread_info info =
            machine_thread(exam->setup->recording->machine, row->key.tid, row->first_time);
        thread->pid = row->key.pid;
        thread->tid = row->key.tid;
        thread->inner_pid = info.inner_pid;
        thread->inner_tid = info.inner_tid;
        thread->comm = info.comm;
    }
    *(row->key.flags & SAMPLE_STORE ? &thread->stores : &thread->loads) += row->samples;
    thread->cost = add_saturating(thread->cost, row->cost);
    if (use->reads)
        byte_set_add(&thread->read, use->offset, use->size);
    if (use->writes)
        byte_set_add(&thread->written, use->offset, use->size);
}

/* A window of moments stands for the gap after it too, so it is stretched over that. */
static void add_timeline(const struct examination *exam, struct line *line,
                         struct line_thread *threads)
{
    const struct moment *moments = exam->scene.moments.items;
    const struct moments *all = &exam->line->moments;
    uint64_t start = exam->survey->first_time;
    double slot_ns = (double)(exam->survey->last_time - start + 1) / TIMELINE_SLOTS;
    double samples[TIMELINE_SLOTS] = {0};
    for (size_t first = 0, end = 0; first < exam->scene.moments.count; first = end) {
        while (end < exam->scene.moments.count &&
               !((moments[first].time ^ moments[end].time) >> all->slot_shift))
            end++;
        const struct time_gap *gap = moments_gap_at(all, moments[first].time);
        double more = gap ? (double)gap->samples / (double)(end - first) : 0;
        for (size_t i = first; i < end; i++) {
            double time = (double)(max_u64(moments[more > 0 ? first : i].time, start) - start);
            if (more > 0)
                time += (double)(gap->last_time - moments[first].time) * (double)(i - first) /
                        (double)(end - first);
            size_t slot = (size_t)fmin(time / slot_ns, TIMELINE_SLOTS - 1);
            samples[slot] += moments[i].samples + more;
            threads[use_of_moment(&exam->scene, i)->actor].active |= BIT(slot);
        }
    }
    for (size_t slot = 0; slot < TIMELINE_SLOTS; slot++)
        line->timeline[slot] = (uint32_t)fmin(samples[slot], UINT32_MAX);
}

static void add_threads_and_timeline(struct builder *builder, struct line *line)
{
    const struct examination *exam = builder->exam;
    struct line_thread *threads = builder_array(builder, exam->scene.actors.count, sizeof *threads);
    if (!threads)
        return;
    VEC_EACH (use, &exam->scene.uses)
        add_use_to_thread(exam, use, &threads[use->actor]);
    add_cpus_of_threads(builder, threads);

    add_timeline(exam, line, threads);
    sort_items(threads, exam->scene.actors.count, sizeof *threads, order_threads);
    line->threads.items = threads;
    line->threads.count = exam->scene.actors.count;
}

static struct line_hold hold_at(const struct scene *scene, uint32_t moment)
{
    const struct use *use = use_of_moment(scene, moment);
    return (struct line_hold){.time = scene->moments.items[moment].time,
                              .ip = use->row->key.ip,
                              .tid = use->row->key.tid,
                              .cpu = cpu_of_moment(scene, moment),
                              .access = use->access,
                              .writes = use->writes};
}

/* A read takes nothing from a reader, so there it is the write further on in the stint. */
static uint32_t taking_moment(const struct scene *scene, struct crossing at)
{
    while (!use_of_moment(scene, at.from)->writes && !use_of_moment(scene, at.to)->writes &&
           at.to + 1 < scene->moments.count)
        at.to++;
    return at.to;
}

static void add_handovers(struct builder *builder, struct line *line)
{
    const struct scene *scene = &builder->exam->scene;
    size_t count = min_u64(scene->conflicts.count, MOST_HANDOVERS);
    if (!count || scene->is_shuffled || !builder->exam->setup->recording->lists_handovers)
        return;
    struct handover *handovers = builder_array(builder, count, sizeof *handovers);
    for (size_t i = 0; handovers && i < count; i++) {
        struct crossing at = scene->conflicts.items[i * scene->conflicts.count / count];
        handovers[i] =
            (struct handover){hold_at(scene, at.from), hold_at(scene, taking_moment(scene, at))};
    }
    line->handovers.items = handovers;
    line->handovers.count = handovers ? count : 0;
}

struct line *build_line(struct builder *builder, enum verdict verdict)
{
    const struct examination *exam = builder->exam;
    struct line *line = builder_array(builder, 1, sizeof *line);
    if (!line)
        return NULL;
    *line = (struct line){
        .address = address_of_line(exam),
        .verdict = exam->scene.clashes.count ? verdict : VERDICT_UNCLEAR,
        .is_measured =
            exam->exchange.snoops || counts_hitm(&exam->counts) + counts_peer(&exam->counts),
        .only_hyperthreads = is_only_hyperthreads(exam),
        .cost = exam->exchange.cost,
        .share = share_of_cost(exam->survey, exam->exchange.cost),
        .counts = exam->counts,
    };
    VEC_EACH (use, &exam->scene.uses)
        latencies_add_row(&line->latencies, use->row);
    add_home_nodes(builder, line);
    build_accesses(builder, line);
    add_threads_and_timeline(builder, line);
    add_handovers(builder, line);
    line->thread_rivals.items =
        list_rivalries(builder, BETWEEN_THREADS, &line->thread_rivals.count);
    line->node_rivals.items = list_rivalries(builder, BETWEEN_NODES, &line->node_rivals.count);
    line->access_rivals.items =
        list_rivalries(builder, BETWEEN_ACCESSES, &line->access_rivals.count);
    VEC_EACH (rivalry, &line->node_rivals) {
        line->conflicts_on_same_bytes += rivalry->on_same_bytes;
        line->conflicts_on_other_bytes += rivalry->on_other_bytes;
    }
    return builder->failed ? NULL : line;
}
