/* Turns an examined line into the one that is shown. */
#include "c2c/describe/subject.h"
#include "c2c/findings/builder.h"

struct rivalry_key {
    uint32_t first, second;
};

enum rivalry_kind {
    BETWEEN_THREADS,
    BETWEEN_NODES,
    BETWEEN_ACCESSES,
};

static uint32_t side_of(const struct examination *exam, uint32_t use_index, enum rivalry_kind kind)
{
    const struct use *use = &exam->uses.items[use_index];
    if (kind == BETWEEN_NODES)
        return place_of_cpu(exam->setup, use->row->key.cpu).node;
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
    struct table table = TABLE_OF(struct rivalry, struct rivalry_key);
    VEC_EACH (clash, &exam->clashes) {
        uint32_t a = side_of(exam, clash->earlier, kind), b = side_of(exam, clash->later, kind);
        struct rivalry_key key = {a < b ? a : b, a < b ? b : a};
        struct rivalry *rivalry = table_insert(&table, &key, NULL);
        builder->failed |= !rivalry;
        if (rivalry)
            *(clash->on_same_bytes ? &rivalry->on_same_bytes : &rivalry->on_other_bytes) +=
                clash->weight;
    }
    sort_items(table.entries, table.count, table.entry_size, order_rivalries);
    const struct rivalry *list = builder_copy(builder, table.entries, table.count, sizeof *list);
    *count = list ? table.count : 0;
    table_free(&table);
    return list;
}

static bool is_only_hyperthreads(const struct examination *exam)
{
    VEC_EACH (clash, &exam->clashes) {
        struct cpu_place a =
            place_of_cpu(exam->setup, exam->uses.items[clash->earlier].row->key.cpu);
        struct cpu_place b = place_of_cpu(exam->setup, exam->uses.items[clash->later].row->key.cpu);
        if (a.core == UNKNOWN_ID || a.core != b.core)
            return false;
    }
    return exam->clashes.count;
}

static void add_home_nodes(struct builder *builder, struct line *line)
{
    const struct gathered_line *raw = builder->exam->line;
    const struct perf_features *features = &builder->exam->setup->recording->file->features;
    for (uint32_t i = 0; i < raw->physical_count; i++) {
        size_t low = 0, high = features->memory.count;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (features->memory.items[middle].end <= raw->physical[i])
                low = middle + 1;
            else
                high = middle;
        }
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

static int order_actor_cpus(const void *a, const void *b)
{
    return compare_u64(load_u64(a), load_u64(b));
}

static void add_cpus_of_threads(struct builder *builder, struct line_thread *threads)
{
    VEC(uint64_t) pairs = {0};
    VEC_EACH (use, &builder->exam->uses)
        builder->failed |= !VEC_PUSH(&pairs, (uint64_t)use->actor << 32 | use->row->key.cpu);
    VEC_SORT(&pairs, order_actor_cpus);
    for (size_t i = 0; i < pairs.count; i++) {
        builder_add_id(builder, (uint32_t)pairs.items[i]);
        if (i + 1 == pairs.count || pairs.items[i + 1] >> 32 != pairs.items[i] >> 32)
            threads[pairs.items[i] >> 32].cpus = builder_take_ids(builder);
    }
    VEC_FREE(&pairs);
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

static void add_threads_and_timeline(struct builder *builder, struct line *line)
{
    const struct examination *exam = builder->exam;
    struct line_thread *threads = builder_array(builder, exam->actors.count, sizeof *threads);
    if (!threads)
        return;
    VEC_EACH (use, &exam->uses)
        add_use_to_thread(exam, use, &threads[use->actor]);
    add_cpus_of_threads(builder, threads);

    uint64_t start = exam->survey->first_time;
    uint64_t slot_ns = (exam->survey->last_time - start) / TIMELINE_SLOTS + 1;
    VEC_EACH (moment, &exam->line->moments) {
        uint64_t slot =
            min_u64((max_u64(moment->time, start) - start) / slot_ns, TIMELINE_SLOTS - 1);
        line->timeline[slot]++;
        threads[exam->uses.items[moment->row].actor].active |= BIT(slot);
    }
    sort_items(threads, exam->actors.count, sizeof *threads, order_threads);
    line->threads.items = threads;
    line->threads.count = exam->actors.count;
}

struct line *build_line(struct builder *builder)
{
    const struct examination *exam = builder->exam;
    struct line *line = builder_array(builder, 1, sizeof *line);
    if (!line)
        return NULL;
    *line = (struct line){
        .address = address_of_line(exam),
        .verdict = verdict_from_weights((double)exam->on_same_bytes, (double)exam->on_other_bytes,
                                        exam->on_same_bytes + exam->on_other_bytes),
        .is_measured = counts_hitm(&exam->counts) + counts_peer(&exam->counts),
        .only_hyperthreads = is_only_hyperthreads(exam),
        .cost = exam->cost,
        .share = share_of_cost(exam->survey, exam->cost),
        .counts = exam->counts,
        .conflicts_on_same_bytes = exam->on_same_bytes,
        .conflicts_on_other_bytes = exam->on_other_bytes,
    };
    VEC_EACH (row, &exam->line->rows)
        latencies_add_row(&line->latencies, row);
    add_home_nodes(builder, line);
    build_accesses(builder, line);
    add_threads_and_timeline(builder, line);
    line->thread_rivals.items =
        list_rivalries(builder, BETWEEN_THREADS, &line->thread_rivals.count);
    line->node_rivals.items = list_rivalries(builder, BETWEEN_NODES, &line->node_rivals.count);
    line->access_rivals.items =
        list_rivalries(builder, BETWEEN_ACCESSES, &line->access_rivals.count);
    return builder->failed ? NULL : line;
}
