/* The simulated kernel's side of the rings. All of these need its lock, and may drop it to wait. */
#pragma once

#include "traces/sim_kernel.h"

struct sim_thread {
    uint32_t pid, tid, cpu;
    uint64_t loop, word; /* the addresses of its code and of its counter */
};

/* Lets the recorder run a moment. False if it has closed the rings. */
bool sim_pause(struct sim_kernel *kernel, unsigned *pauses, const char *awaited);
/* Waits for room, unless the kernel is flooding: then the record is lost, and false. */
bool sim_put_record(struct sim_kernel *kernel, const struct sim_event *event,
                    const struct sim_thread *thread, const struct buffer *record);
/* Adds the header and the event's trailer to `body`. */
void sim_put_sideband(struct sim_kernel *kernel, const struct sim_event *event,
                      const struct sim_thread *thread, struct perf_event_header header,
                      const void *body);
/* What does not fit in a flood is cut off, and the event goes off until the recorder enables it. */
void sim_put_trace(struct sim_kernel *kernel, struct sim_event *event,
                   const struct sim_thread *thread, const struct buffer *trace, uint64_t flags);
