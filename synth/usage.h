/* What the recorded threads really used, and what is known to be missing from the samples. */
#pragma once

#include "perfdata/usage_part.h"
#include "synth/recording.h"

/* Of the whole recording: no filter narrows it. */
struct cpu_usage {
    bool is_known;    /* the recording has the kernel's count; without it the CPU times are 0 */
    uint64_t wall_ns; /* without the count, from the first sample to the last */
    /*
     * All CPU time of the target in the stretch that the user asked for, recorded or not. With the
     * timer, `user_ns` exceeds the ticks' costs only by time that was lost, throttled, unrecorded,
     * spent in threads too short for a tick, or in programs that may not be sampled (set-user-id).
     */
    uint64_t user_ns, kernel_ns;
    uint64_t unrecorded_ns; /* the part of those two after recording was cut short */
    uint64_t lost_samples;  /* all that the kernel dropped, also at the very end */
    bool was_throttled;
    enum cut_cause cut;
    bool is_cut_short;   /* there was a cut, and nobody knows how much came after it */
    bool samples_kernel; /* a source of accesses sampled kernel mode too */
    bool ticks_in_kernel, ticks_only_there;
};

void recording_usage(const struct recording *recording, struct cpu_usage *usage);
