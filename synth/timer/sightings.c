#include "synth/timer/sightings.h"

#include "base/search.h"

enum {
    LINE_BITS = 7, /* the longest lines of any CPU */
    /* The loader keeps the first thread's data in such a mapping. malloc makes only larger ones. */
    SMALL_MAPPING = 128 << 10,
    SMALL_MAPPINGS_LINE = 0, /* stands for all of them */
    MOST_SEAMS = 16,
};

struct noted_access {
    uint64_t line;
    uint32_t tid;
    uint16_t writes, is_charged;
};

struct line_range {
    uint64_t memory, first, last;
};

void sightings_init(struct sightings *sightings, struct machine *machine)
{
    *sightings = (struct sightings){.machine = machine,
                                    .noted = TABLE_OF(struct noted_access, struct noted_access)};
}

void sightings_release(struct sightings *sightings)
{
    table_free(&sightings->noted);
    VEC_FREE(&sightings->accesses);
    VEC_FREE(&sightings->writes);
}

/* All of a process's private memory counts as one, however its mappings came to be. */
static struct memory_span span_at(const struct sightings *sightings, const struct sample *tick,
                                  uint64_t address)
{
    struct memory_span span, own;
    machine_span(sightings->machine, tick->pid, tick->time, address, &span);
    if (span.mapping && span.mapping->shared)
        return span;
    machine_span(sightings->machine, tick->pid, tick->time, 0, &own);
    own.mapping = span.mapping;
    return own;
}

static bool may_hold_first_threads_data(const struct sightings *sightings,
                                        const struct sample *tick, const struct mapping *mapping,
                                        uint64_t address)
{
    struct image_address global;
    return mapping && mapping->kind == MAPPING_ANONYMOUS &&
           mapping->end - mapping->start < SMALL_MAPPING &&
           !machine_image_address(sightings->machine, tick->pid, tick->time, address, &global);
}

static bool add(struct sightings *sightings, struct sighting seen, bool writes)
{
    return VEC_PUSH(&sightings->accesses, seen) && (!writes || VEC_PUSH(&sightings->writes, seen));
}

static bool note(struct sightings *sightings, const struct sample *tick,
                 const struct planned_access *planned, uint64_t address)
{
    struct noted_access key = {address >> LINE_BITS, tick->tid,
                               (planned->flags & SAMPLE_STORE) != 0, planned->weight != 0};
    bool is_new = false;
    if (!table_insert(&sightings->noted, &key, &is_new))
        return false;
    if (!is_new)
        return true;
    struct memory_span span = span_at(sightings, tick, address);
    struct sighting seen = {span.memory, (address + span.bias) >> LINE_BITS, tick->tid, 0};
    if (!add(sightings, seen, key.writes))
        return false;
    if (!key.is_charged || !may_hold_first_threads_data(sightings, tick, span.mapping, address))
        return true;
    seen.line = SMALL_MAPPINGS_LINE;
    return add(sightings, seen, key.writes);
}

/* An address in the thread's stack mapping, or 0 for the first thread, whose data is elsewhere. */
static uint64_t thread_anchor(const struct sample *tick, const struct lost_access *lost)
{
    return tick->tid == tick->pid ? 0 : lost->anchor;
}

bool sightings_note(struct sightings *sightings, const struct sample *tick,
                    const struct resolution *resolution)
{
    bool ok = true;
    for (size_t i = 0; ok && i < resolution->count; i++)
        ok =
            note(sightings, tick, resolution->accesses[i].planned, resolution->accesses[i].address);
    /* Two lost accesses may be each other's rivals. */
    for (size_t i = 0; ok && i < resolution->lost_count; i++) {
        const struct lost_access *lost = &resolution->lost[i];
        ok = note(sightings, tick, lost->planned,
                  lost->is_thread_local ? thread_anchor(tick, lost) : lost->anchor);
    }
    return ok;
}

static int sighting_order(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    return a->memory != b->memory ? compare_u64(a->memory, b->memory)
                                  : compare_u64(a->line, b->line);
}

static void sort_list(sighting_list *list)
{
    VEC_SORT(list, sighting_order);
    for (size_t i = list->count, other = i; i-- > 0;) {
        if (i + 1 < list->count && list->items[i + 1].tid != list->items[i].tid)
            other = i + 1;
        list->items[i].next_other = (uint32_t)other;
    }
}

void sightings_sort(struct sightings *sightings)
{
    table_free(&sightings->noted);
    sort_list(&sightings->accesses);
    sort_list(&sightings->writes);
}

static size_t first_from(const sighting_list *list, struct line_range range)
{
    const struct sighting first = {range.memory, range.first, 0, 0};
    size_t low = 0;
    SEARCH_PAST(low, list->count, sighting_order(&list->items[low], &first) < 0);
    return low;
}

static bool is_within(const sighting_list *list, size_t index, struct line_range range)
{
    return index < list->count && list->items[index].memory == range.memory &&
           list->items[index].line <= range.last;
}

static bool has_other_thread(const sighting_list *list, struct line_range range, uint32_t tid)
{
    size_t index = first_from(list, range);
    if (index < list->count && list->items[index].tid == tid)
        index = list->items[index].next_other;
    return is_within(list, index, range);
}

static bool has_thread(const sighting_list *list, struct line_range range, uint32_t tid)
{
    size_t index = first_from(list, range);
    while (is_within(list, index, range) && list->items[index].tid != tid)
        index = list->items[index].next_other;
    return is_within(list, index, range);
}

/*
 * The kernel joins neighbouring mappings, so one may hold the arrays of several threads. Going up
 * or down from `address` to `limit`, an array ends at a seam beyond which its thread is never seen.
 */
static uint64_t end_of_array(const struct sightings *sightings, const struct sample *tick,
                             const struct memory_span *memory, uint64_t address, uint64_t limit)
{
    bool is_upward = limit > address;
    struct memory_span piece;
    for (unsigned seams = 0; seams < MOST_SEAMS; seams++) {
        machine_span(sightings->machine, tick->pid, tick->time, address, &piece);
        struct line_range lines = {memory->memory,
                                   (piece.first_address + memory->bias) >> LINE_BITS,
                                   (piece.last_address + memory->bias) >> LINE_BITS};
        if (seams && !has_thread(&sightings->accesses, lines, tick->tid))
            return is_upward ? address - 1 : address + 1;
        /* A pointer to the head of a piece is that of the block for which it was mapped. */
        if (!seams && !is_upward && address - piece.first_address < BIT(LINE_BITS))
            return max_u64(piece.first_address, limit);
        if (is_upward ? piece.last_address >= limit : piece.first_address <= limit)
            break;
        address = is_upward ? piece.last_address + 1 : piece.first_address - 1;
    }
    return limit;
}

/* An index does not lead out of its mapping. A thread's own data lies above its stack. */
static bool find_range(const struct sightings *sightings, const struct sample *tick,
                       const struct lost_access *lost, struct line_range *range)
{
    struct memory_span span = span_at(sightings, tick, lost->anchor);
    *range = (struct line_range){span.memory, SMALL_MAPPINGS_LINE, SMALL_MAPPINGS_LINE};
    if (!span.mapping)
        return false;
    uint64_t first = span.mapping->start, last = span.mapping->end - 1;
    if (lost->is_thread_local && !thread_anchor(tick, lost))
        return true;
    if (lost->is_thread_local || lost->reach)
        first = lost->anchor;
    if (lost->reach)
        last = add_saturating(first, lost->reach - 1);
    if (!lost->is_thread_local && !span.mapping->shared) {
        first = end_of_array(sightings, tick, &span, lost->anchor, first);
        last = end_of_array(sightings, tick, &span, lost->anchor, last);
    }
    range->first = (first + span.bias) >> LINE_BITS;
    range->last = (last + span.bias) >> LINE_BITS;
    return true;
}

bool sightings_rule_out_rivals(const struct sightings *sightings, const struct sample *tick,
                               const struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->lost_count; i++) {
        const struct lost_access *lost = &resolution->lost[i];
        bool writes = lost->planned->flags & SAMPLE_STORE;
        struct line_range range;
        if (!find_range(sightings, tick, lost, &range) ||
            has_other_thread(writes ? &sightings->accesses : &sightings->writes, range, tick->tid))
            return false;
    }
    return true;
}
