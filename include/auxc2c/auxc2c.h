/*
 * libauxc2c: reads perf.data recordings and finds the data that CPU cores fight over.
 *
 * Every struct that the caller allocates starts with `size`, which the caller sets to the struct's
 * sizeof; AUXC2C_INIT does that. A shorter struct is read as if the rest were zero, a longer one is
 * accepted if the extra bytes are zero, and the library never writes past `size`. Zero always
 * means the default.
 *
 * A handle is for one thread at a time. Strings from a recording are passed on as they are, so
 * escape them before showing them.
 */
#ifndef AUXC2C_H
#define AUXC2C_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AUXC2C_API __attribute__((visibility("default")))
#define AUXC2C_INIT(type, ...) ((struct type){.size = sizeof(struct type), __VA_ARGS__})

struct auxc2c_recording;
struct auxc2c_analysis;

enum auxc2c_status {
    AUXC2C_OK,
    AUXC2C_BAD_ARGUMENT,
    AUXC2C_BAD_INPUT,
    AUXC2C_SYSTEM_ERROR,
    AUXC2C_NO_MEMORY,
    AUXC2C_UNSUPPORTED,
    AUXC2C_PAST_LIMIT,
    AUXC2C_CANCELLED,
};

/* Filled when a call fails. Every function accepts NULL for it. */
struct auxc2c_error {
    size_t size;
    char message[1024];
};

/* Called on the caller's thread. `total` is 0 if unknown. Return non-zero to cancel. */
typedef int auxc2c_progress_fn(void *context, const char *stage, uint64_t done, uint64_t total);

struct auxc2c_open_options {
    size_t size;
    const char *symfs;          /* a folder to search for binaries, by path and by build-id */
    const char *vmlinux;        /* the recorded kernel's image */
    const char *kallsyms;       /* or its symbol list */
    const char *build_id_cache; /* default: ~/.debug */
    auxc2c_progress_fn *progress;
    void *progress_context;
    uint64_t threads; /* default: one per CPU. Results never depend on it. */
};

/* `path` is a perf.data file or directory, "-" for stdin, an archive or a CoreSight snapshot. */
AUXC2C_API enum auxc2c_status auxc2c_open(const char *path,
                                          const struct auxc2c_open_options *options,
                                          struct auxc2c_recording **recording,
                                          struct auxc2c_error *error);
/* Free its analyses first. Accepts NULL. */
AUXC2C_API void auxc2c_close(struct auxc2c_recording *recording);

enum auxc2c_itrace_flag {
    AUXC2C_PTWRITE_ADDRESSES = 1 << 0, /* PTWRITE payloads are the addresses of accesses */
};

/* Chooses the samples to make from a trace, as --itrace does. NULL is the default, "M". */
AUXC2C_API enum auxc2c_status auxc2c_set_itrace(struct auxc2c_recording *recording,
                                                const char *itrace, unsigned flags,
                                                struct auxc2c_error *error);

enum auxc2c_coalesce {
    AUXC2C_BY_PID = 1 << 0,
    AUXC2C_BY_TID = 1 << 1,
    AUXC2C_BY_INSTRUCTION = 1 << 2,
    AUXC2C_BY_BINARY = 1 << 3,
};

struct auxc2c_analyze_options {
    size_t size;
    uint32_t line_size;   /* a power of two from 16 to 512; default: the recording's */
    uint32_t coalesce;    /* what keeps accesses apart; default: AUXC2C_BY_INSTRUCTION */
    uint32_t double_line; /* non-zero doubles the line size */
    uint32_t show_all;    /* non-zero keeps findings below a thousandth of the cost */
    /* Only samples that pass all of these count. */
    uint64_t from_time, until_time; /* nanoseconds on the recording's clock */
    const char *pids, *tids, *cpus; /* lists such as "4000,4002-4005" */
    const char *cgroup;             /* a path; its descendants are included */
};

AUXC2C_API enum auxc2c_status auxc2c_analyze(struct auxc2c_recording *recording,
                                             const struct auxc2c_analyze_options *options,
                                             struct auxc2c_analysis **analysis,
                                             struct auxc2c_error *error);
/* Accepts NULL. */
AUXC2C_API void auxc2c_analysis_free(struct auxc2c_analysis *analysis);

#ifdef __cplusplus
}
#endif

#endif
