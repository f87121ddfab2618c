/* Copies the sampled pages of generated code out of living processes, again when they change. */
#pragma once

#include "collect/events/kernel_records.h"
#include "perfdata/writer.h"

struct code_capture {
    const struct system *system;
    struct perf_writer *writer;
    struct warnings *warnings;
    struct table pages;
    VEC(size_t) wanted;   /* indexes into `pages`, for this round */
    struct buffer unsent; /* the next PART_CODE */
    uint64_t captured_bytes;
    bool was_refused, is_full;
};

void code_capture_init(struct code_capture *capture, const struct system *system,
                       struct perf_writer *writer, struct warnings *warnings);
void code_capture_free(struct code_capture *capture);

/* Asks for the code around a sample. False without memory. */
bool code_capture_want(struct code_capture *capture, const struct sample_origin *sample);
/* Reads what was asked for since the last call. */
bool code_capture_read(struct code_capture *capture, struct error *error);
void code_capture_warn(const struct code_capture *capture);
/* Whether a sample may have fallen in this range. */
bool code_capture_covers(const struct code_capture *capture, uint32_t pid, uint64_t start,
                         uint64_t size);
