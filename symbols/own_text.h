/* The parts of our own feature section that are lines of text. */
#pragma once

#include "perfdata/file.h"

/* False when memory runs out. */
typedef bool own_line_fn(void *context, const char *line);

/* Gives each line of each part with this tag, and warns of a part of another version. */
bool own_text_read(const struct perf_file *file, enum own_part_tag tag, uint32_t version,
                   own_line_fn *take, void *context, struct warnings *warnings,
                   struct error *error);
