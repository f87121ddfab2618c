/* What perf_writer_take gives, on its way into another writer. It is our own, and so trusted. */
#pragma once

#include "perfdata/writer.h"

/* perf_record_next, which also steps over the trace that follows an AUXTRACE record. */
bool taken_record_next(struct cursor *records, struct perf_record *record);
/* The part in a note; 0 for any other record. `content` may be NULL. */
uint32_t taken_note_tag(const struct perf_record *record, struct cursor *content);

bool taken_write_records(struct perf_writer *writer, const struct buffer *records,
                         struct error *error);
/* `left_out` has a bit for each tag. */
bool taken_write_parts(struct perf_writer *writer, const struct buffer *parts, uint64_t left_out,
                       struct error *error);
