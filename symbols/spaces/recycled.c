#include "symbols/spaces/recycled.h"

#include "base/search.h"
#include "base/table.h"

enum {
    LEAST_HANDOVERS = 16,
    /* Samples by themselves tell longer turns from sharing. */
    LONGEST_MEAN_STAY_NS = 50000000,
};

/* The announcements that begin at one address. */
struct mapped_place {
    uint64_t start, end;
    uint64_t first_handover, last_handover, handovers;
    uint32_t tid;
};

static void announce(struct mapped_place *place, const struct placed_mapping *placed)
{
    /* Growth is announced in the same way, but reaches further each time. */
    if (placed->mapping.end <= place->end && placed->tid != place->tid) {
        place->last_handover = placed->time;
        if (!place->handovers++)
            place->first_handover = placed->time;
    }
    place->end = max_u64(place->end, placed->mapping.end);
    place->tid = placed->tid;
}

static int by_start(const void *a, const void *b)
{
    return compare_u64(((const struct mapped_place *)a)->start,
                       ((const struct mapped_place *)b)->start);
}

bool space_find_recycled(struct space *space)
{
    if (space->mappings.count <= LEAST_HANDOVERS)
        return true;
    struct table places = TABLE_OF(struct mapped_place, uint64_t);
    bool ok = true;
    VEC_EACH (placed, &space->mappings) {
        struct mapped_place *place =
            ok ? table_insert(&places, &placed->mapping.start, NULL) : NULL;
        ok = place != NULL;
        if (ok && placed->mapping.kind == MAPPING_ANONYMOUS)
            announce(place, placed);
    }
    sort_items(places.entries, places.count, sizeof(struct mapped_place), by_start);
    for (size_t i = 0; ok && i < places.count; i++) {
        const struct mapped_place *place = table_at(&places, i);
        if (place->handovers < LEAST_HANDOVERS ||
            (place->last_handover - place->first_handover) / place->handovers >
                LONGEST_MEAN_STAY_NS)
            continue;
        /* New memory goes below the old, so what it merged with began a mapping of its own. */
        uint64_t end = i + 1 < places.count ? min_u64(place->end, place[1].start) : place->end;
        ok = VEC_PUSH(&space->recycled, (struct recycled_range){place->start, end});
    }
    table_free(&places);
    return ok;
}

bool space_is_recycled(const struct space *space, uint64_t address)
{
    size_t low = 0;
    SEARCH_PAST(low, space->recycled.count, space->recycled.items[low].end <= address);
    return low < space->recycled.count && space->recycled.items[low].start <= address;
}
