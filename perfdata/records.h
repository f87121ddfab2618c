/* Visits every record of an opened recording in file order, for commands that copy or show them. */
#pragma once

#include "perfdata/file.h"

/* `position` is in the chunk's stream. False stops the walk, which passes the error on. */
typedef bool record_visitor(void *context, const struct perf_record *record, uint32_t stream,
                            uint64_t position, struct error *error);

bool perf_file_visit(const struct perf_file *file, record_visitor *visit, void *context,
                     struct error *error);
/* The event that a kernel record other than a sample came from, or NULL. */
const struct perf_event *perf_record_event(const struct perf_file *file,
                                           const struct perf_record *record);
/* The pid, tid, CPU and time that end a kernel record other than a sample; nothing else is set. */
struct sideband_record perf_record_stamp(const struct perf_file *file,
                                         const struct perf_record *record);
