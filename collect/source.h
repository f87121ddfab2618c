/* A way to record memory accesses. A new one is a file and a row in sources.c. */
#pragma once

#include "collect/diagnosis/platform.h"
#include "collect/events/events.h"
#include "perfdata/writer.h"

struct collect_source {
    const char *name;         /* as --source takes it */
    const char *gives;        /* in a few words */
    const char *pmu;          /* an -e that names this chooses the source; may be NULL */
    enum vendor vendor;       /* whose CPUs have it; VENDOR_OTHER for all */
    bool automatic;           /* --source auto may choose it */
    bool traces;              /* it fills AUX rings */
    bool may_need_whole_cpus; /* older kernels cannot tie its events to a task */
    bool slows_switches; /* its events, when tied to a task, cost time at each context switch */
    /* Whether the machine has it, opening nothing. The error's last sentence is the way out. */
    bool (*probe)(const struct system *system, const struct record_request *request,
                  struct error *error);
    /* Adds at least one event to the plan. */
    bool (*plan)(const struct system *system, const struct record_request *request,
                 struct event_plan *plan, struct error *error);
    /* Tried if the kernel refuses the first plan. May be NULL. */
    bool (*plainer_plan)(const struct system *system, const struct record_request *request,
                         struct event_plan *plan, struct error *error);
    /* The records that a decoder needs before the first sample. May be NULL. */
    bool (*write_metadata)(const struct event_set *events, struct perf_writer *writer,
                           struct error *error);
};

/* Best first; ends with NULL. */
extern const struct collect_source *const collect_sources[];
extern const struct collect_source pebs_collect_source, ibs_collect_source, spe_collect_source,
    timer_collect_source, pt_collect_source, etm_collect_source;

/*
 * Opens the source that the request names, or else the first automatic one that really opens.
 * `passed_over` gets a line for each better one that such a CPU could have, saying why not.
 */
const struct collect_source *source_open_best(const struct system *system,
                                              const struct record_request *request,
                                              const struct target *target, struct event_set *events,
                                              struct buffer *passed_over, struct error *error);
