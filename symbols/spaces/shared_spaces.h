/*
 * PART_SHARED_SPACES: processes that use another's address space, as after clone with CLONE_VM. The
 * kernel's records show them as forks. Lines of "PID TIME OTHER_PID", in hexadecimal; the time is
 * that of the fork record.
 */
#pragma once

#include "base/table.h"
#include "perfdata/file.h"

enum {
    SHARED_SPACES_VERSION = 1,
};

void shared_space_encode(struct buffer *out, const struct sideband_record *fork, uint32_t other);
bool shared_spaces_load(struct table *shared, const struct perf_file *file,
                        struct warnings *warnings, struct error *error);
/* The process whose space the child of this fork uses, or UNKNOWN_ID. */
uint32_t shared_spaces_find(const struct table *shared, const struct sideband_record *fork);
