/* Folds a line's uses into the accesses that are shown. */
#include "base/text.h"
#include "pipeline/findings/builder.h"

enum {
    MOST_CHAINS = 16,
};

/* The uses of one access. */
struct use_group {
    struct use **items;
    size_t count;
    uint64_t cost;
};

struct chain_tally {
    uint64_t hash;
    uint64_t samples;
    const struct use *example;
};

static int order_by_access(const struct examination *exam, const struct use *a, const struct use *b)
{
    const struct row_key *x = &a->row->key, *y = &b->row->key;
    unsigned keys = exam->setup->coalesce;
    int order =
        compare_u64((uint64_t)a->offset << 32 | a->size, (uint64_t)b->offset << 32 | b->size);
    if (!order && (keys & COALESCE_PID))
        order = compare_u64(x->pid, y->pid);
    if (!order && (keys & COALESCE_TID))
        order = compare_u64(x->tid, y->tid);
    if (!order && (keys & COALESCE_IP))
        order = compare_u64(x->ip, y->ip);
    if (!order && (keys & COALESCE_BINARY))
        order = text_compare(a->code->binary_path, b->code->binary_path);
    if (!order && a->name != b->name)
        order = text_compare(name_of_use(exam, a)->field, name_of_use(exam, b)->field);
    return order;
}

static int order_uses(const void *first, const void *second, void *exam)
{
    const struct use *a = *(struct use *const *)first, *b = *(struct use *const *)second;
    int order = order_by_access(exam, a, b);
    return order ? order : (a > b) - (a < b);
}

static int order_groups(const void *first, const void *second)
{
    const struct use_group *a = first, *b = second;
    if (a->items[0]->offset != b->items[0]->offset)
        return compare_u64(a->items[0]->offset, b->items[0]->offset);
    return a->cost != b->cost ? compare_u64(b->cost, a->cost)
                              : (a->items > b->items) - (a->items < b->items);
}

void latencies_add_row(struct latencies *latencies, const struct row *row)
{
    unsigned flags = row->key.flags;
    if (flags & SAMPLE_STORE)
        return;
    enum latency_class class = !(flags & (SAMPLE_HITM | SAMPLE_PEER)) ? LATENCY_OTHER
                               : flags & SAMPLE_REMOTE                ? LATENCY_REMOTE
                                                                      : LATENCY_LOCAL;
    latencies->cycles[class] += row->latency;
    latencies->loads[class] += row->timed_samples;
}

static struct node_use node_use_of(struct builder *builder, const struct use_group *group,
                                   uint32_t node)
{
    struct counts counts = {0};
    VEC_EACH (use, group) {
        const struct row *row = (*use)->row;
        if (row->key.node != node)
            continue;
        builder_add_cpus(builder, row);
        counts_add_samples(&counts, row->key.flags, row->key.level, true, row->samples);
    }
    return (struct node_use){
        .node = node,
        .cpus = builder_take_ids(builder),
        .hitm_local = counts.of[COUNT_HITM_LOCAL],
        .hitm_remote = counts.of[COUNT_HITM_REMOTE],
        .peer_local = counts.of[COUNT_PEER_LOCAL],
        .peer_remote = counts.of[COUNT_PEER_REMOTE],
        .stores = counts.of[COUNT_STORES],
    };
}

static void add_places(struct builder *builder, const struct use_group *group,
                       struct access *access)
{
    VEC_EACH (use, group)
        builder_add_id(builder, (*use)->row->key.pid);
    access->pids = builder_take_ids(builder);
    VEC_EACH (use, group)
        builder_add_id(builder, (*use)->row->key.tid);
    access->tids = builder_take_ids(builder);
    VEC_EACH (use, group)
        builder_add_cpus(builder, (*use)->row);
    access->cpus = builder_take_ids(builder);
    VEC_EACH (use, group)
        builder_add_id(builder, (*use)->row->key.node);
    id_span nodes = builder_take_ids(builder);
    struct node_use *uses = builder_array(builder, nodes.count, sizeof *uses);
    for (size_t i = 0; uses && i < nodes.count; i++)
        uses[access->nodes.count++] = node_use_of(builder, group, nodes.items[i]);
    access->nodes.items = uses;
}

static int order_chains(const void *first, const void *second)
{
    const struct chain_tally *a = first, *b = second;
    return a->samples != b->samples ? compare_u64(b->samples, a->samples)
                                    : compare_u64(a->hash, b->hash);
}

static struct call_chain name_chain(struct builder *builder, const struct chain_tally *tally)
{
    const struct row *row = tally->example->row;
    const struct chain *raw = chain_of_use(builder->exam, tally->example);
    struct call_chain chain = {.samples = tally->samples};
    BUILDER_KEEP(builder, &chain.addresses, &raw->callers);
    chain.callers.items = builder_array(builder, raw->callers.count, sizeof *chain.callers.items);
    for (size_t i = 0; !builder->failed && i < raw->callers.count; i++) {
        struct error error;
        const struct code_name *code = namer_code(
            builder->exam->namer, row->key.pid, row->first_time, raw->callers.items[i] - 1, &error);
        chain.callers.items[chain.callers.count++] = code;
        builder->failed |= !code;
    }
    return chain;
}

static void add_chains(struct builder *builder, const struct use_group *group,
                       struct access *access)
{
    struct table tallies = TABLE_OF(struct chain_tally, uint64_t);
    VEC_EACH (use, group) {
        const struct row *row = (*use)->row;
        struct chain_tally *tally =
            row->key.chain ? table_insert(&tallies, &row->key.chain, NULL) : NULL;
        builder->failed |= row->key.chain && !tally;
        if (tally) {
            tally->samples += row->samples;
            access->chained_samples += row->samples;
            tally->example = *use;
        }
    }
    sort_items(tallies.entries, tallies.count, tallies.entry_size, order_chains);
    size_t count = min_u64(tallies.count, MOST_CHAINS);
    struct call_chain *chains = builder_array(builder, count, sizeof *chains);
    for (size_t i = 0; chains && i < count; i++)
        chains[access->chains.count++] = name_chain(builder, table_at(&tallies, i));
    access->chains.items = chains;
    table_free(&tallies);
}

/* Another process may see the line at another address. */
static const struct data_name *keep_name(struct builder *builder, const struct use *use,
                                         uint64_t line_address)
{
    struct data_name name = *name_of_use(builder->exam, use);
    uint64_t shift = line_address - (use->row->key.address - use->offset);
    name.bounds.start += name.bounds.size ? shift : 0;
    name.field_extent.start += name.field_extent.size ? shift : 0;
    name.element.start += name.element.size ? shift : 0;
    name.owner_start += name.owner_start ? shift : 0;
    return builder_copy(builder, &name, 1, sizeof name);
}

static struct access build_access(struct builder *builder, const struct use_group *group,
                                  uint64_t line_address)
{
    const struct use *costliest = group->items[0];
    struct access access = {
        .offset = costliest->offset, .size = costliest->size, .cost = group->cost};
    VEC_EACH (item, group) {
        const struct use *use = *item;
        const struct row *row = use->row;
        costliest = row->cost > costliest->row->cost ? use : costliest;
        access.reads |= use->reads;
        access.writes |= use->writes;
        access.straddles |= use->straddles;
        access.in_kernel |= (row->key.flags & SAMPLE_KERNEL) != 0;
        access.is_shared |= builder->contacts->items[use->contact].is_shared;
        counts_add_samples(&access.counts, row->key.flags, row->key.level, true, row->samples);
        latencies_add_row(&access.latencies, row);
    }
    access.ip = costliest->row->key.ip;
    access.pid = costliest->row->key.pid;
    access.time = costliest->row->first_time;
    access.code = costliest->code;
    access.data = keep_name(builder, costliest, line_address);
    add_places(builder, group, &access);
    add_chains(builder, group, &access);
    return access;
}

static bool is_same_object(const struct data_name *a, const struct data_name *b)
{
    if (a->kind != b->kind || text_compare(a->object, b->object) != 0 ||
        a->bounds.start != b->bounds.start || text_compare(a->allocated_at, b->allocated_at) != 0)
        return false;
    return !a->type || !b->type || strcmp(a->type, b->type) == 0;
}

static void list_objects(struct builder *builder, struct line *line)
{
    /* More than a line has bytes can only be one address reused; the first ones stand for them. */
    const struct data_name *objects[64];
    size_t count = 0;
    VEC_EACH (access, &line->accesses) {
        size_t at = 0;
        while (at < count && !is_same_object(objects[at], access->data))
            at++;
        if (at == count && count < COUNT_OF(objects))
            objects[count++] = access->data;
        else if (at < count && !objects[at]->type && access->data->type)
            objects[at] = access->data;
    }
    line->objects.items = builder_copy(builder, objects, count, sizeof *objects);
    line->objects.count = line->objects.items ? count : 0;
}

void build_accesses(struct builder *builder, struct line *line)
{
    struct examination *exam = builder->exam;
    VEC(struct use *) uses = {0};
    VEC(struct use_group) groups = {0};
    VEC_EACH (use, &exam->scene.uses)
        builder->failed |= !VEC_PUSH(&uses, use);
    if (uses.count)
        qsort_r(uses.items, uses.count, sizeof *uses.items, order_uses, exam);
    VEC_EACH (use, &uses) {
        if (!groups.count || order_by_access(exam, use[-1], *use) != 0)
            builder->failed |= !VEC_PUSH(&groups, (struct use_group){.items = use});
        if (builder->failed)
            break;
        struct use_group *group = &groups.items[groups.count - 1];
        group->count++;
        group->cost = add_saturating(group->cost, (*use)->row->cost);
    }
    VEC_SORT(&groups, order_groups);

    struct access *accesses = builder_array(builder, groups.count, sizeof *accesses);
    for (uint32_t i = 0; !builder->failed && i < groups.count; i++) {
        accesses[line->accesses.count++] = build_access(builder, &groups.items[i], line->address);
        VEC_EACH (use, &groups.items[i])
            (*use)->access = i;
    }
    line->accesses.items = accesses;
    if (!builder->failed)
        list_objects(builder, line);
    VEC_FREE(&uses);
    VEC_FREE(&groups);
}
