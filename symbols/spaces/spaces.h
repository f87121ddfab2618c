/* Every address space of a recording: one for each process image, and the kernel's. */
#pragma once

#include "symbols/machine.h"
#include "symbols/spaces/range_history.h"

struct binaries;

struct placed_mapping {
    struct mapping mapping;
    uint64_t time;
    uint32_t tid;
    bool is_writable;
    uint64_t object, content; /* see backing.h */
};

struct recycled_range {
    uint64_t start, end;
};

/* From a fork, an exec or the first sight of a pid until the next. */
struct space {
    uint32_t index, pid;
    uint64_t start_time;
    const struct space *forked_from; /* or NULL */
    struct space *same_as;           /* the space that it only stands for, or NULL */
    struct mapping program;          /* the first of a binary; else all zeros */
    bool has_threads;                /* or may have had them before the recording began */
    bool is_alone;                   /* see loners.h */

    /* Where its own mappings leave a gap, it sees this space as it was at that time. */
    const struct space *base;
    uint64_t base_time;
    unsigned depth;

    VEC(struct placed_mapping) mappings; /* one for each layer of the history */
    struct range_history history;
    VEC(struct recycled_range) recycled; /* ascending; see recycled.h */
};

struct spaces {
    struct arena arena;
    VEC(struct space *) all; /* a parent comes before its children */
    struct space **by_pid;   /* then by time */
    struct space kernel;
    uint64_t kernel_start;
    size_t mapping_count;
};

/* Fills a zeroed `spaces`, which is to be freed even after a failure. */
bool spaces_build(struct spaces *spaces, const struct perf_file *file, struct binaries *binaries,
                  struct warnings *warnings, struct error *error);
void spaces_free(struct spaces *spaces);

/* NULL for a pid of which nothing is known. */
const struct space *spaces_find(const struct spaces *spaces, uint32_t pid, uint64_t time);
void spaces_span(const struct spaces *spaces, uint32_t pid, uint64_t time, uint64_t address,
                 struct memory_span *span);
/* What `space` had at the address, own or inherited. Narrows the span's addresses to fit. */
const struct placed_mapping *space_mapping_at(const struct space *space, uint64_t time,
                                              uint64_t address, struct memory_span *span);
