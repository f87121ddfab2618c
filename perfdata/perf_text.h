/* A recording's header and its records that are no samples, in the layout of perf script. */
#pragma once

#include "perfdata/file.h"

/* The lines of --header; with `is_full`, those of -I too. Text from the file is made printable. */
bool perf_text_header(const struct perf_file *file, bool is_full, struct buffer *out,
                      struct error *error);

/* Who a record is about, which need not be who was running. */
struct record_subject {
    uint32_t pid, tid;
    uint32_t name_from; /* the thread whose name it has at that moment */
    char new_name[17];  /* unless it gives this one */
};

/*
 * Appends "PERF_RECORD_..." and the content, without a line end. `subject` is left alone where the
 * record names nobody. False for a record that is too short, or of a type that has no text here.
 */
bool perf_text_record(const struct perf_record *record, struct buffer *out,
                      struct record_subject *subject);
