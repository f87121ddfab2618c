#include "symbols/spaces/range_history.h"

#include <stdlib.h>

#include "base/search.h"
#include "base/vec.h"

struct range_entry {
    uint32_t layer;
    uint32_t other; /* the node's last earlier layer with other content */
};

enum {
    MOST_NODES_PER_LAYER = 128,
};

static int by_value(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

static size_t bounds_up_to(const struct range_history *history, uint64_t address)
{
    size_t low = 0;
    SEARCH_PAST(low, history->bound_count, history->bounds[low] <= address);
    return low;
}

static bool collect_bounds(struct range_history *history, size_t count, struct arena *arena)
{
    uint64_t *bounds = calloc(count, 2 * sizeof *bounds);
    if (!bounds)
        return false;
    for (size_t i = 0; i < count; i++) {
        bounds[2 * i] = history->layers[i].start;
        bounds[2 * i + 1] = history->layers[i].end;
    }
    sort_items(bounds, 2 * count, sizeof *bounds, by_value);
    size_t kept = 1;
    for (size_t i = 1; i < 2 * count; i++)
        if (bounds[i] != bounds[kept - 1])
            bounds[kept++] = bounds[i];
    history->bounds = arena_copy(arena, bounds, kept, sizeof *bounds);
    history->bound_count = kept;
    free(bounds);
    return history->bounds != NULL;
}

/* The fewest nodes that together cover a layer. The leaves follow the inner nodes. */
static size_t covering_nodes(const struct range_history *history, const struct range_layer *layer,
                             size_t nodes[MOST_NODES_PER_LAYER])
{
    size_t leaves = history->bound_count - 1, count = 0;
    size_t low = leaves + bounds_up_to(history, layer->start) - 1;
    size_t high = leaves + bounds_up_to(history, layer->end) - 1;
    for (; low < high; low /= 2, high /= 2) {
        if (low & 1)
            nodes[count++] = low++;
        if (high & 1)
            nodes[count++] = --high;
    }
    return count;
}

static void link_other_content(const struct range_layer *layers, struct range_entry *entries,
                               size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const struct range_entry *before = &entries[i - 1];
        bool same = layers[before->layer].content == layers[entries[i].layer].content;
        entries[i].other = same ? before->other : before->layer;
    }
}

bool range_history_build(struct range_history *history, const struct range_layer *layers,
                         size_t count, struct arena *arena)
{
    *history = (struct range_history){0};
    if (count == 0)
        return true;
    struct range_history built = {.layers = layers};
    if (count >= NO_LAYER || !collect_bounds(&built, count, arena))
        return false;
    size_t node_count = 2 * (built.bound_count - 1), nodes[MOST_NODES_PER_LAYER];
    size_t *starts = arena_array(arena, node_count + 1, sizeof *starts);
    if (!starts)
        return false;
    for (size_t i = 0; i < count; i++)
        for (size_t n = covering_nodes(&built, &layers[i], nodes); n--;)
            starts[nodes[n]]++;
    for (size_t node = 1; node <= node_count; node++)
        starts[node] += starts[node - 1];
    struct range_entry *entries = arena_array(arena, starts[node_count] + 1, sizeof *entries);
    if (!entries)
        return false;
    /* Filling backwards turns each node's end into its start. */
    for (size_t i = count; i--;)
        for (size_t n = covering_nodes(&built, &layers[i], nodes); n--;)
            entries[--starts[nodes[n]]] = (struct range_entry){(uint32_t)i, NO_LAYER};
    for (size_t node = 1; node < node_count; node++)
        link_other_content(layers, entries + starts[node], starts[node + 1] - starts[node]);
    built.node_starts = starts;
    built.entries = entries;
    *history = built;
    return true;
}

static uint32_t later_layer(uint32_t a, uint32_t b)
{
    return a == NO_LAYER || (b != NO_LAYER && b > a) ? b : a;
}

static size_t first_entry_after(const struct range_history *history, size_t node, uint64_t time)
{
    size_t low = history->node_starts[node];
    SEARCH_PAST(low, history->node_starts[node + 1],
                history->layers[history->entries[low].layer].time <= time);
    return low;
}

struct range_hit range_history_find(const struct range_history *history, uint64_t address,
                                    uint64_t time)
{
    size_t above = bounds_up_to(history, address);
    struct range_hit hit = {
        .first_address = above ? history->bounds[above - 1] : 0,
        .last_address = above < history->bound_count ? history->bounds[above] - 1 : UINT64_MAX,
        .current = NO_LAYER,
        .next = NO_LAYER,
        .replaced = NO_LAYER,
    };
    if (above == 0 || above == history->bound_count)
        return hit;
    const struct range_entry *tops[64];
    size_t top_count = 0;
    for (size_t node = history->bound_count - 1 + above - 1; node; node /= 2) {
        size_t after = first_entry_after(history, node, time);
        if (after < history->node_starts[node + 1] && history->entries[after].layer < hit.next)
            hit.next = history->entries[after].layer;
        if (after > history->node_starts[node]) {
            tops[top_count++] = &history->entries[after - 1];
            hit.current = later_layer(hit.current, history->entries[after - 1].layer);
        }
    }
    for (size_t i = 0; i < top_count; i++) {
        bool same = history->layers[tops[i]->layer].content == history->layers[hit.current].content;
        hit.replaced = later_layer(hit.replaced, same ? tops[i]->other : tops[i]->layer);
    }
    return hit;
}
