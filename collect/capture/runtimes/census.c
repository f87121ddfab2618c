#include "collect/capture/runtimes/census.h"

#include <inttypes.h>

enum {
    LONGEST_PERIOD_NS = 250 * 1000 * 1000,
};

struct counted_object {
    struct found_object object;
    bool is_sure;
};

void census_init(struct object_census *census, uint32_t pid, struct name_log *log)
{
    *census = (struct object_census){
        .pid = pid,
        .log = log,
        .objects = TABLE_OF(struct counted_object, struct found_object),
        .earlier_objects = TABLE_OF(struct counted_object, struct found_object),
        .holders = TABLE_OF(struct found_holder, uint64_t[2]),
    };
}

void census_free(struct object_census *census)
{
    table_free(&census->objects);
    table_free(&census->earlier_objects);
    table_free(&census->holders);
    VEC_FREE(&census->new_objects);
    VEC_FREE(&census->new_holders);
}

void census_end_period(struct object_census *census)
{
    struct buffer *out = &census->log->unsent;
    if (census->objects.count)
        buffer_printf(out, "period %x %" PRIx64 " %" PRIx64 "\n", census->pid, census->from,
                      census->until);
    for (size_t i = 0; i < census->objects.count; i++) {
        const struct counted_object *counted = table_at(&census->objects, i);
        const struct found_object *object = &counted->object;
        const struct found_holder *holder =
            table_find(&census->holders, (uint64_t[]){object->start, object->type});
        /* The reader would take a size that wraps around for damage. */
        if (counted->is_sure && object->start + object->size > object->start)
            buffer_printf(out, "object %" PRIx64 " %" PRIx64 " %" PRIx64 " %x %x\n", object->start,
                          object->size, object->kind, holder ? holder->kind : 0,
                          holder ? holder->field : 0);
    }
    table_free(&census->holders);
    table_free(&census->earlier_objects);
    struct table empty = census->earlier_objects;
    census->earlier_objects = census->objects;
    census->objects = empty;
    census->from = census->until = 0;
}

bool census_begin_round(struct object_census *census, const struct round *round, bool has_moved)
{
    bool is_over = round->last_time > census->from + LONGEST_PERIOD_NS;
    /* The round's samples may be from either side of the collection, so both periods cover them. */
    if (has_moved && !is_over)
        census->until = max_u64(census->until, round->last_time);
    if (has_moved || is_over)
        census_end_period(census);
    bool is_new = !census->until;
    census->from = is_new ? round->first_time : min_u64(census->from, round->first_time);
    census->until = max_u64(census->until, round->last_time);
    return is_new;
}

void census_add(struct object_census *census, struct found_object object)
{
    census->log->unsent.failed |= !VEC_PUSH(&census->new_objects, object);
}

void census_add_holder(struct object_census *census, struct found_holder holder)
{
    census->log->unsent.failed |= !VEC_PUSH(&census->new_holders, holder);
}

void census_end_round(struct object_census *census, bool may_have_moved)
{
    bool added;
    VEC_EACH (object, &census->new_objects) {
        struct counted_object *counted = table_insert(&census->objects, object, NULL);
        census->log->unsent.failed |= !counted;
        if (counted)
            counted->is_sure |= !may_have_moved || table_find(&census->earlier_objects, object);
    }
    VEC_EACH (holder, &census->new_holders) {
        struct found_holder *known = table_insert(&census->holders, holder, &added);
        census->log->unsent.failed |= !known;
        if (known && (added || holder->rank < known->rank))
            *known = *holder;
    }
    census->new_objects.count = census->new_holders.count = 0;
}
