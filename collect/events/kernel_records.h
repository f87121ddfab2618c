/* The little that the recorder itself needs from the records in its rings. */
#pragma once

#include "collect/events/plan.h"
#include "perfdata/file.h"

struct sample_origin {
    uint64_t ip, time;
    uint32_t pid, tid;
};

/* Every event of a plan samples IP, TID and TIME, and all or none sample IDENTIFIER. */
bool kernel_sample_origin(const struct event_plan *plan, const struct perf_record *record,
                          struct sample_origin *origin);
/* Parses a mapping, COMM, FORK or EXIT, or just the pid and time of NAMESPACES; false for the
 * rest. Its strings point into the record. */
bool kernel_sideband(const struct event_plan *plan, const struct perf_record *record,
                     struct sideband_record *out);
/* Of any record but a sample; 0 if it has none. */
uint64_t kernel_record_time(const struct event_plan *plan, const struct perf_record *record);
/*
 * A tick in user code has the same registers twice, if the kernel's were asked for. Takes out the
 * second set, and gives the new size of the records.
 */
size_t trim_user_ticks(const struct event_plan *plan, uint8_t *records, size_t size);
