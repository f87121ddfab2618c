#include "traces/sim_output.h"

#include <unistd.h>

#include "traces/plant.h"

enum {
    PAUSE_US = 500,
    MOST_PAUSES = 60000,
    LOST_RECORD_ROOM = 64,
};

bool sim_pause(struct sim_kernel *kernel, unsigned *pauses, const char *awaited)
{
    if (++*pauses > MOST_PAUSES)
        plant_fail("the recorder never gave %s", awaited);
    pthread_mutex_unlock(&kernel->lock);
    usleep(PAUSE_US);
    pthread_mutex_lock(&kernel->lock);
    return !kernel->is_stopping;
}

static void copy_in(struct sim_kernel *kernel, uint8_t *ring, size_t ring_size, uint64_t head,
                    const char *bytes, size_t size)
{
    kernel->tally.wraps += head % ring_size + size > ring_size;
    for (size_t done = 0, step; done < size; done += step) {
        size_t at = (head + done) % ring_size;
        step = min_u64(size - done, ring_size - at);
        memcpy(ring + at, bytes + done, step);
    }
}

static void encode(const struct sim_kernel *kernel, const struct sim_event *event,
                   const struct sim_thread *thread, struct perf_event_header header,
                   const void *body, struct buffer *out)
{
    const uint64_t trailer[][2] = {{PERF_SAMPLE_TID, thread->pid | (uint64_t)thread->tid << 32},
                                   {PERF_SAMPLE_TIME, kernel->time},
                                   {PERF_SAMPLE_ID, event->id},
                                   {PERF_SAMPLE_CPU, thread->cpu},
                                   {PERF_SAMPLE_IDENTIFIER, event->id}};
    buffer_append(out, &header, sizeof header);
    buffer_append(out, body, header.size);
    buffer_align(out, 8);
    for (size_t i = 0; (event->attr.flags & ATTR_SAMPLE_ID_ALL) && i < COUNT_OF(trailer); i++)
        if (event->attr.sample_type & trailer[i][0])
            buffer_u64(out, trailer[i][1]);
    if (out->failed)
        plant_fail("out of memory");
    header.size = (uint16_t)out->size;
    memcpy(out->bytes, &header, sizeof header);
}

static void publish(struct sim_kernel *kernel, struct sim_ring *ring, const struct buffer *record)
{
    uint64_t head = ring->control->data_head;
    copy_in(kernel, ring->data, ring->size, head, record->bytes, record->size);
    __atomic_store_n(&ring->control->data_head, head + record->size, __ATOMIC_RELEASE);
}

static size_t room_for_records(const struct sim_ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    return ring->size - (ring->control->data_head - tail);
}

bool sim_put_record(struct sim_kernel *kernel, const struct sim_event *event,
                    const struct sim_thread *thread, const struct buffer *record)
{
    struct sim_ring *ring = event->ring;
    for (unsigned pauses = 0; room_for_records(ring) < record->size + LOST_RECORD_ROOM;) {
        if (kernel->is_flooding) {
            ring->lost++;
            kernel->tally.lost++;
            return false;
        }
        if (!sim_pause(kernel, &pauses, "room for records"))
            return false;
    }
    if (ring->lost) {
        struct buffer lost = {0};
        encode(kernel, event, thread, (struct perf_event_header){RECORD_LOST, 0, 16},
               (uint64_t[]){event->id, ring->lost}, &lost);
        publish(kernel, ring, &lost);
        buffer_free(&lost);
        ring->lost = 0;
    }
    publish(kernel, ring, record);
    return true;
}

void sim_put_sideband(struct sim_kernel *kernel, const struct sim_event *event,
                      const struct sim_thread *thread, struct perf_event_header header,
                      const void *body)
{
    struct buffer record = {0};
    encode(kernel, event, thread, header, body, &record);
    sim_put_record(kernel, event, thread, &record);
    buffer_free(&record);
}

static size_t room_for_trace(const struct sim_ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->control->aux_tail, __ATOMIC_ACQUIRE);
    return ring->overwrites ? SIZE_MAX : ring->aux_size - (ring->aux_written - tail);
}

void sim_put_trace(struct sim_kernel *kernel, struct sim_event *event,
                   const struct sim_thread *thread, const struct buffer *trace, uint64_t flags)
{
    struct sim_ring *ring = event->ring;
    if (!ring->aux)
        plant_fail("a traced CPU has no AUX ring");
    for (unsigned pauses = 0;
         !kernel->is_flooding && (!event->is_enabled || room_for_trace(ring) < trace->size);)
        if (!sim_pause(kernel, &pauses, "an enabled trace with room"))
            return;
    if (!event->is_enabled)
        return;
    size_t size = min_u64(trace->size, room_for_trace(ring));
    if (size < trace->size) {
        flags |= PERF_AUX_FLAG_TRUNCATED;
        event->is_enabled = false;
        kernel->tally.truncations++;
    }
    uint64_t start = ring->aux_written;
    copy_in(kernel, ring->aux, ring->aux_size, start, trace->bytes, size);
    ring->aux_written += size;
    kernel->tally.trace_bytes += size;
    bool head_wraps = ring->overwrites && event->attr.type != SIM_TYPE_ETM;
    __atomic_store_n(&ring->control->aux_head,
                     head_wraps ? ring->aux_written % ring->aux_size : ring->aux_written,
                     __ATOMIC_RELEASE);
    /* An overwriting ring gets a record only if there is more to say than that. */
    if (!ring->overwrites || flags)
        sim_put_sideband(kernel, event, thread, (struct perf_event_header){RECORD_AUX, 0, 24},
                         (uint64_t[]){ring->overwrites ? ring->aux_written : start, size,
                                      flags | (ring->overwrites ? PERF_AUX_FLAG_OVERWRITE : 0)});
}
