/* The picture of a cache line: its fields above, and what each thread does to its bytes below. */
#pragma once

#include "c2c/analysis.h"
#include "report/page/page.h"

enum byte_use {
    BYTE_UNUSED,
    BYTE_READ,
    BYTE_WRITTEN,
};

/* The bytes of one field that lie in the line. */
struct map_field {
    uint32_t offset, end;
    const char *name;  /* in full */
    const char *label; /* the end of the name: enough to tell it from its neighbours */
};

/* The sampled fields by offset, none overlapping. `fields` has room for MAX_LINE_SIZE. */
size_t line_fields(const struct line *line, uint32_t line_size, struct map_field *fields);
/* The strongest use of the bytes from `offset` up to `end`. */
enum byte_use thread_use(const struct line_thread *thread, uint32_t offset, uint32_t end);
/* The bytes that one thread writes and another uses. */
struct byte_set shared_bytes(const struct line *line, uint32_t line_size);

/* Shows the `most_threads` costliest threads. */
void show_line_map(struct page *page, const struct analysis *analysis, const struct line *line,
                   size_t most_threads);
/* When the line was busy, and when each thread was on it. */
void show_timeline(struct page *page, const struct analysis *analysis, const struct line *line,
                   size_t most_threads);
