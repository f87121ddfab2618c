#include "collect/events/aux_drain.h"

static bool write_span(struct aux_drain *drain, const struct event_set *events, uint32_t ring,
                       struct trace_span span, struct perf_writer *writer, struct error *error)
{
    const struct system *system = events->system;
    /* perf falls back on this thread when it cannot tell which one ran. */
    struct aux_buffer buffer = {.queue = ring,
                                .tid = events->descriptors.items[0].tid,
                                .cpu = events->rings.items[ring].cpu,
                                .size = span.size,
                                .offset = span.offset,
                                .reference = system->counter(system->context)};
    drain->bytes += span.size;
    return perf_writer_aux(writer, &buffer, drain->copy.items, error);
}

static struct trace_span take(struct event_set *events, uint32_t index, enum aux_moment moment,
                              uint8_t *out)
{
    struct ring *ring = &events->rings.items[index];
    if (events->snapshots)
        return ring_take_snapshot(ring, out);
    struct trace_span span = ring_take_trace(ring, out);
    /*
     * The kernel turns off an event that fills its ring. It does so a moment later, perhaps after
     * this, so the event is turned on in the next round as well.
     */
    if (moment != AUX_END && (span.size || ring->had_trace))
        events_enable_traces(events, index, true);
    ring->had_trace = span.size != 0;
    return span;
}

bool aux_drain(struct aux_drain *drain, struct event_set *events, enum aux_moment moment,
               struct perf_writer *writer, uint64_t size_limit, struct error *error)
{
    if (!clock_log_note(&drain->clocks, events, moment == AUX_END))
        return FAIL_MEMORY(error);
    if (!events->aux_size || (events->snapshots && moment == AUX_ROUND))
        return true;
    if (!VEC_RESERVE(&drain->copy, events->aux_size))
        return FAIL_MEMORY(error);
    /* All CPUs stop before any is copied, so that the snapshots end at the same time. */
    bool pauses = events->snapshots && moment == AUX_SNAPSHOT;
    for (uint32_t ring = 0; pauses && ring < events->rings.count; ring++)
        events_enable_traces(events, ring, false);
    bool ok = true;
    for (uint32_t ring = 0; ok && !drain->is_full && ring < events->rings.count; ring++) {
        if (!events->rings.items[ring].aux)
            continue;
        struct trace_span span = take(events, ring, moment, drain->copy.items);
        uint64_t room = size_limit - min_u64(size_limit, perf_writer_size(writer));
        drain->is_full = span.size > room;
        span.size = min_u64(span.size, room);
        ok = !span.size || write_span(drain, events, ring, span, writer, error);
    }
    for (uint32_t ring = 0; pauses && ring < events->rings.count; ring++)
        events_enable_traces(events, ring, true);
    return ok;
}

void aux_drain_free(struct aux_drain *drain)
{
    VEC_FREE(&drain->copy);
    VEC_FREE(&drain->clocks.pairs);
}
