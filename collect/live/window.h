/*
 * The last seconds of an endless recording, as slices that can be joined into a file of their own.
 * Of older slices it keeps what describes the processes, until a new description replaces that.
 */
#pragma once

#include "collect/events/plan.h"
#include "perfdata/usage_part.h"
#include "perfdata/writer.h"

struct window_slice {
    struct buffer lasting; /* mappings, tasks and code, which later samples need too */
    struct buffer passing; /* samples, and all else that is about this slice alone */
    id_list pids;          /* that were sampled, or found asleep */
    struct usage_part usage;
    /* Set if the recorder started afresh after this slice: */
    bool is_last_of_run;
    struct buffer parts;       /* what it had gathered until then */
    struct buffer description; /* of the processes at that moment */
};

struct slice_window {
    const struct event_plan *plan;
    bool omits_idle; /* processes without a sample are left out, even if they still run */
    struct buffer opening, opening_parts; /* what any file starts with */
    struct buffer past;                   /* the lasting records from before the first slice */
    VEC(struct window_slice) slices;
};

void window_free(struct slice_window *window);

/* These three fail only without memory. */
bool window_add(struct slice_window *window, const struct buffer *records, struct usage_part usage);
bool window_drop_first(struct slice_window *window);
/* Takes over the buffers, and makes the latest slice the last of its run. */
bool window_start_afresh(struct slice_window *window, struct buffer *parts,
                         struct buffer *description);

/* The first of the latest slices that fit the limits; the very last always does. */
size_t window_first_within(const struct slice_window *window, uint64_t ns, uint64_t bytes);
/* Of the slices from `first` on. */
struct usage_part window_usage(const struct slice_window *window, size_t first);
/* Writes those slices, with all that they need but the events and the recorder's present parts. */
bool window_write(const struct slice_window *window, size_t first, struct perf_writer *writer,
                  struct error *error);
