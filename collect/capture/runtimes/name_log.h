/* PART_RUNTIME_NAMES on its way to the file. */
#pragma once

#include "base/table.h"
#include "perfdata/writer.h"
#include "symbols/jit/runtime_names.h"

enum {
    LONGEST_RUNTIME_NAME = 1024,
};

struct name_log {
    struct buffer unsent;
    struct table kinds, methods; /* the hashes of their lines */
    uint64_t sent;
    bool follows_another; /* in the same recording, so it must say that the numbers start again */
};

void name_log_init(struct name_log *log);
void name_log_free(struct name_log *log);

/* These two give the number of the entry, which they add if it is new; 0 without memory. */
uint32_t name_log_kind(struct name_log *log, enum runtime_form form, bool is_library,
                       const char *name, const struct runtime_field *fields, size_t field_count);
uint32_t name_log_method(struct name_log *log, const struct runtime_method *method);

bool name_log_is_full(const struct name_log *log);
bool name_log_send(struct name_log *log, struct perf_writer *writer, struct error *error);
