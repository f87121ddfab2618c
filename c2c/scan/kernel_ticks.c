#include "c2c/scan/kernel_ticks.h"

enum {
    MOST_KERNEL_FRAMES = 128,
};

struct kernel_tally kernel_tally_empty(void)
{
    return (struct kernel_tally){.places = TABLE_OF(struct kernel_place, uint64_t),
                                 .entries = TABLE_OF(struct kernel_entry, struct entry_key)};
}

void kernel_tally_free(struct kernel_tally *tally)
{
    table_free(&tally->places);
    table_free(&tally->entries);
    refiner_destroy(tally->refiner);
    tally->refiner = NULL;
}

static bool add_place(struct kernel_tally *tally, const struct kernel_place *more)
{
    bool is_new;
    struct kernel_place *place = table_insert(&tally->places, &more->ip, &is_new);
    if (place) {
        place->cost = add_saturating(place->cost, more->cost);
        place->first_time =
            is_new ? more->first_time : min_u64(place->first_time, more->first_time);
    }
    return place;
}

static bool add_entry(struct kernel_tally *tally, const struct kernel_entry *more)
{
    bool is_new;
    struct kernel_entry *entry = table_insert(&tally->entries, &more->key, &is_new);
    if (entry) {
        entry->cost = add_saturating(entry->cost, more->cost);
        entry->first_time =
            is_new ? more->first_time : min_u64(entry->first_time, more->first_time);
    }
    return entry;
}

bool kernel_tally_note(struct kernel_tally *tally, const struct recording *recording,
                       const struct sample *tick)
{
    struct error ignored;
    if (!tally->refiner && !(tally->refiner = refiner_create(recording, &ignored)))
        return false;
    struct kernel_entry entry = {{.pid = tick->pid}, tick->cost, tick->time};
    uint64_t callers[MOST_KERNEL_FRAMES + ENTRY_FRAMES];
    size_t count = refiner_callers(tally->refiner, tick, callers, COUNT_OF(callers));
    for (size_t i = 0, kept = 0; i < count && kept < ENTRY_FRAMES; i++)
        if (!machine_is_kernel_address(recording->machine, callers[i]))
            entry.key.frames[kept++] = callers[i];
    return add_place(tally, &(struct kernel_place){tick->ip, tick->cost, tick->time}) &&
           add_entry(tally, &entry);
}

bool kernel_tally_add(struct kernel_tally *sum, const struct kernel_tally *more)
{
    bool ok = true;
    for (size_t i = 0; ok && i < more->places.count; i++)
        ok = add_place(sum, table_at(&more->places, i));
    for (size_t i = 0; ok && i < more->entries.count; i++)
        ok = add_entry(sum, table_at(&more->entries, i));
    return ok;
}
