/* --heap: has the launched program load the allocation tracker, and collects what that logs. */
#pragma once

#include "perfdata/writer.h"

/* All zeros is one that tracks nothing. */
struct heap_tracking {
    int log, lock, library;   /* descriptors, or 0 */
    SPAN(char *) environment; /* "NAME=value", for the program */
    char *settings[2];
    bool excused; /* the user has been told why there may be nothing to collect */
};

/*
 * Prepares to track the program at `path`. One that cannot load the tracker, such as a static
 * one, gets a warning; it is no failure. `tracking` starts as zeros and must not move.
 */
bool heap_tracking_begin(struct heap_tracking *tracking, const char *path,
                         struct warnings *warnings, struct error *error);
/* Ends the logging, also in processes that still run, and adds the log as PART_HEAP. */
bool heap_tracking_finish(struct heap_tracking *tracking, struct perf_writer *writer,
                          struct warnings *warnings, struct error *error);
void heap_tracking_free(struct heap_tracking *tracking);
