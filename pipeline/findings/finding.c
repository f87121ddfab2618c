#include "pipeline/findings/finding.h"

#include "base/hash.h"

struct field_tally {
    uint64_t hash;
    struct finding_field field;
};

/* A thread that reads, or writes, a field. */
struct field_user {
    uint32_t field, tid, writes;
};

int order_lines_by_cost(const void *first, const void *second)
{
    const struct line *a = *(const struct line *const *)first,
                      *b = *(const struct line *const *)second;
    if (a->cost != b->cost)
        return compare_u64(b->cost, a->cost);
    if (a->address != b->address)
        return compare_u64(a->address, b->address);
    return compare_u64(a->threads.items[0].tid, b->threads.items[0].tid);
}

static int order_fields(const void *first, const void *second)
{
    const struct finding_field *a = first, *b = second;
    return a->cost != b->cost ? compare_u64(b->cost, a->cost) : strcmp(a->name, b->name);
}

static struct field_tally *tally_of(struct builder *builder, struct table *tallies,
                                    const struct finding *finding, const struct access *access)
{
    const struct data_name *data = access->data;
    const char *name = finding->lines.count > 1 && data->pattern ? data->pattern : data->field;
    uint64_t hash = name ? hash_string(name) : access->offset;
    struct field_tally *tally = table_insert(tallies, &hash, NULL);
    if (tally && !tally->field.name) {
        tally->field.name = name ? name : arena_printf(builder->arena, "+0x%x", access->offset);
        tally->field.example = access;
    }
    builder->failed |= !tally || !tally->field.name;
    return builder->failed ? NULL : tally;
}

static void count_users(struct builder *builder, struct table *users, uint32_t index,
                        struct finding_field *field, const struct access *access)
{
    VEC_EACH (tid, &access->tids) {
        bool added = false;
        struct field_user user = {index, *tid, access->writes};
        builder->failed |= !table_insert(users, &user, &added);
        *(access->writes ? &field->writers : &field->readers) += added;
    }
}

static void add_fields(struct builder *builder, struct finding *finding)
{
    struct table tallies = TABLE_OF(struct field_tally, uint64_t);
    struct table users = TABLE_OF(struct field_user, struct field_user);
    VEC_EACH (line, &finding->lines) {
        VEC_EACH (access, &(*line)->accesses) {
            struct field_tally *tally = tally_of(builder, &tallies, finding, access);
            if (!tally)
                break;
            struct finding_field *field = &tally->field;
            field->example = access->cost > field->example->cost ? access : field->example;
            field->loads += access->counts.of[COUNT_LOADS];
            field->stores += access->counts.of[COUNT_STORES];
            field->cost = add_saturating(field->cost, access->cost);
            field->is_shared |= access->is_shared;
            count_users(builder, &users, (uint32_t)table_index(&tallies, tally), field, access);
        }
    }
    VEC(struct finding_field) fields = {0};
    for (size_t i = 0; !builder->failed && i < tallies.count; i++)
        builder->failed |= !VEC_PUSH(&fields, ((struct field_tally *)table_at(&tallies, i))->field);
    VEC_SORT(&fields, order_fields);
    BUILDER_KEEP(builder, &finding->fields, &fields);
    VEC_FREE(&fields);
    table_free(&tallies);
    table_free(&users);
}

/* The distance between two objects of one kind on a line, or 0. */
static uint64_t distance_of_twins(const struct line *line)
{
    const struct data_name *first = NULL;
    VEC_EACH (access, &line->accesses) {
        const struct data_name *data = access->data;
        if (!data->owner)
            continue;
        if (!first)
            first = data;
        else if (data->owner == first->owner && data->owner_start > first->owner_start &&
                 (data->owner_start - first->owner_start) < 2 * data->owner->size + 32)
            return data->owner_start - first->owner_start;
    }
    return 0;
}

static uint64_t stride_of(const struct finding *finding)
{
    VEC_EACH (field, &finding->fields)
        if (field->example->data->element.size)
            return field->example->data->element.size;
    VEC_EACH (line, &finding->lines) {
        uint64_t distance = distance_of_twins(*line);
        if (distance)
            return distance;
    }
    return 0;
}

void finish_finding(struct builder *builder, struct finding *finding)
{
    VEC_SORT(&finding->lines, order_lines_by_cost);
    finding->only_hyperthreads = true;
    finding->in_kernel = machine_is_kernel_address(builder->exam->setup->recording->machine,
                                                   finding->lines.items[0]->address);
    VEC_EACH (line, &finding->lines) {
        counts_add(&finding->counts, &(*line)->counts);
        finding->is_measured |= (*line)->is_measured;
        finding->only_hyperthreads &= (*line)->only_hyperthreads;
        VEC_EACH (thread, &(*line)->threads)
            builder_add_id(builder, thread->tid);
    }
    finding->thread_count = (uint32_t)builder_take_ids(builder).count;
    add_fields(builder, finding);
    finding->stride = stride_of(finding);
}
