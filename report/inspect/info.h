/* What a recording holds: its header, events and records. */
#pragma once

#include <stdio.h>

#include "synth/recording.h"

bool info_write_text(const struct recording *recording, FILE *out, struct error *error);
bool info_write_json(const struct recording *recording, FILE *out, struct error *error);

/* What the two share. The names are NULL for what we do not know. */
const char *info_form(const struct recording *recording);
const char *sample_field_name(unsigned bit);
const char *own_part_name(uint32_t tag);

/* A trace comes in buffers of its own, or inside samples. */
struct trace_size {
    uint64_t bytes, buffers, samples;
};

bool trace_size_of(const struct perf_file *file, struct trace_size *size, struct error *error);
