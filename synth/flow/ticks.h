/* The samples beside a trace that hold the registers of user code. */
#pragma once

#include "synth/recording.h"

struct traced_tick {
    uint64_t time, ip, position;
    uint32_t tid, cpu, stream;
    uint16_t size;
    bool follows_instruction; /* the registers are as the one at `ip` left them */
};

typedef VEC(struct traced_tick) tick_list;

/* Each list is by thread, then time. */
struct traced_ticks {
    const struct perf_file *file;
    tick_list interrupts;
    tick_list precise; /* taken by the CPU itself, at a moment that no trace marks */
};

/* A stay of a thread in the kernel, by the trace's clock. */
struct excursion {
    uint64_t ip, from, until;
    uint32_t tid, cpu;
};

bool traced_ticks_list(struct traced_ticks *ticks, const struct perf_file *file, bool takes_precise,
                       struct error *error);
void traced_ticks_free(struct traced_ticks *ticks);
/* The thread's first that is later than `time`, or NULL. */
const struct traced_tick *traced_ticks_next_precise(const struct traced_ticks *ticks, uint32_t tid,
                                                    uint64_t time);
/* The tick that the excursion was for: the only one in its time, and at its address. Or NULL. */
const struct traced_tick *traced_ticks_find(const struct traced_ticks *ticks,
                                            const struct excursion *excursion);
/* The sample points into `bytes`, which has room for any record. */
bool traced_ticks_read(const struct traced_ticks *ticks, const struct traced_tick *tick,
                       uint8_t *bytes, struct perf_sample *sample, struct error *error);
