/* Keeps the names and the code of the kernel's sampled functions; see symbols/kernel/kept.h. */
#pragma once

#include "base/table.h"
#include "collect/capture/kernel_symbols.h"
#include "perfdata/writer.h"

struct kernel_capture {
    const struct system *system;
    struct table addresses; /* all that were sampled */
    size_t looked_up;       /* how many of them */
    struct table functions; /* those that were found */
    struct buffer part;
    VEC(struct build_id_entry) modules; /* those in `part` */
    bool has_cpu_offsets;
    struct arena arena;
    bool is_asked_often; /* set by the caller */
    struct kernel_symbols symbols;
};

void kernel_capture_init(struct kernel_capture *capture, const struct system *system);
/* Accepts one that is all zeros. */
void kernel_capture_free(struct kernel_capture *capture);

/* False without memory. */
bool kernel_capture_want(struct kernel_capture *capture, uint64_t address);
/* With no more code than fits `room` bytes. A later call looks up only what is new. */
bool kernel_capture_write(struct kernel_capture *capture, struct perf_writer *writer, uint64_t room,
                          struct error *error);
/* After that, adds the build-ids of the kernel and its sampled modules. False without memory. */
bool kernel_capture_identify(const struct kernel_capture *capture, struct arena *arena,
                             struct perf_features *features);
