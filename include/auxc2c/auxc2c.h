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
struct auxc2c_digest;
struct auxc2c_diff;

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

/* Samples */

#define AUXC2C_UNKNOWN_ID UINT32_MAX

enum auxc2c_sample_kind {
    AUXC2C_SAMPLE_MEMORY, /* one load or store */
    AUXC2C_SAMPLE_PLAIN,  /* a recorded sample that is no access itself, such as a timer tick */
    AUXC2C_SAMPLE_INSTRUCTION,
    AUXC2C_SAMPLE_CYCLES,
    AUXC2C_SAMPLE_BRANCH,
    AUXC2C_SAMPLE_TRANSACTION,
    AUXC2C_SAMPLE_PTWRITE,
    AUXC2C_SAMPLE_POWER,
    AUXC2C_SAMPLE_AUX_OUTPUT,
    AUXC2C_SAMPLE_INTERRUPT,
    AUXC2C_SAMPLE_CACHE_EVENT,
    AUXC2C_SAMPLE_ERROR, /* later versions may add kinds: skip those you do not know */
};

enum auxc2c_sample_flag {
    AUXC2C_LOAD = 1 << 0,
    AUXC2C_STORE = 1 << 1,
    AUXC2C_LOCKED = 1 << 2,
    AUXC2C_EXACT_IP = 1 << 3, /* `ip` is the instruction that made the access */
    AUXC2C_KERNEL = 1 << 4,   /* the CPU was in kernel mode, not user mode */
    AUXC2C_INFERRED = 1 << 5, /* the address comes from decoding, not from the hardware */
    AUXC2C_REMOTE = 1 << 7,   /* served from another NUMA node */
    AUXC2C_HITM = 1 << 8,     /* from a line modified in another core's cache */
    AUXC2C_PEER = 1 << 9,     /* from another core's cache, modified or not */
    AUXC2C_MISS = 1 << 11,    /* missed at `level` */
};

enum auxc2c_level {
    AUXC2C_LEVEL_UNKNOWN,
    AUXC2C_LEVEL_L1,
    AUXC2C_LEVEL_FILL_BUFFER,
    AUXC2C_LEVEL_L2,
    AUXC2C_LEVEL_LLC,
    AUXC2C_LEVEL_DRAM,
    AUXC2C_LEVEL_IO,
    AUXC2C_LEVEL_UNCACHED,
};

/* Whatever is not known is 0, or AUXC2C_UNKNOWN_ID for `pid`, `tid` and `cpu`. */
struct auxc2c_sample {
    size_t size;
    uint32_t kind;  /* enum auxc2c_sample_kind */
    uint32_t flags; /* enum auxc2c_sample_flag */
    uint64_t time;  /* nanoseconds */
    uint64_t ip;
    uint64_t address; /* of the data, or a branch's target */
    uint64_t physical_address;
    uint64_t period;
    uint32_t pid, tid, cpu;
    uint32_t access_size;
    uint32_t latency; /* cycles */
    uint32_t level;   /* enum auxc2c_level */
    const char *event;
    uint64_t register_mask;    /* a bit for each valid register, in perf's numbering */
    const uint64_t *registers; /* 64 of them, by number */
    const uint64_t *callchain; /* innermost first, with perf's context markers */
    size_t callchain_depth;
};

/* The sample and all it points to last until the call returns. Return non-zero to cancel. */
typedef int auxc2c_sample_fn(void *context, const struct auxc2c_sample *sample);

/* Calls `receive` for each sample, in order of time, on the caller's thread. */
AUXC2C_API enum auxc2c_status auxc2c_read_samples(struct auxc2c_recording *recording,
                                                  auxc2c_sample_fn *receive, void *context,
                                                  struct auxc2c_error *error);

/* A decoder of your own */

struct auxc2c_emitter;

/* The bytes of one AUXTRACE record. */
struct auxc2c_aux_buffer {
    size_t size;
    const uint8_t *bytes;
    size_t byte_count; /* the recorder pads it with zeros to a multiple of 8 */
    uint64_t offset;   /* in its queue's stream */
    uint64_t reference;
    uint32_t queue;
    uint32_t pid, tid, cpu;
    const uint8_t *metadata; /* the private part of the AUXTRACE_INFO record */
    size_t metadata_size;
};

enum auxc2c_decoder_flag {
    AUXC2C_DECODER_SEES_CONTENTION = 1 << 0, /* it sets AUXC2C_HITM or AUXC2C_PEER */
    AUXC2C_DECODER_GIVES_LATENCY = 1 << 1,   /* so rank by latency, not by number of accesses */
};

struct auxc2c_decoder {
    size_t size;
    const char *name;  /* becomes the analysis' source and the samples' event */
    uint32_t aux_kind; /* the type in AUXTRACE_INFO */
    uint32_t flags;    /* enum auxc2c_decoder_flag */
    /*
     * Passes each sample of one buffer, in order of time, to auxc2c_emit(). It is called on several
     * threads at once, and more than once for a buffer. Non-zero counts as one decode error.
     */
    int (*decode)(void *context, const struct auxc2c_aux_buffer *buffer,
                  struct auxc2c_emitter *emitter);
    void *context;
};

/* Decodes the recording's AUX data with `decoder` if it is of that kind, instead of ours. */
AUXC2C_API enum auxc2c_status auxc2c_add_decoder(struct auxc2c_recording *recording,
                                                 const struct auxc2c_decoder *decoder,
                                                 struct auxc2c_error *error);
/* `event`, the registers and the call chain are ignored. Stop decoding unless it returns OK. */
AUXC2C_API enum auxc2c_status auxc2c_emit(struct auxc2c_emitter *emitter,
                                          const struct auxc2c_sample *sample);

/* Analysis */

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
    uint32_t show_all;    /* non-zero keeps minor findings and waits */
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

/* Results. Their strings and lists last as long as the analysis; an unknown string is NULL. */

enum auxc2c_verdict {
    AUXC2C_FALSE_SHARING,
    AUXC2C_TRUE_SHARING,
    AUXC2C_MIXED,
    AUXC2C_UNCLEAR,
};

struct auxc2c_summary {
    size_t size;
    const char *source;           /* "pebs", "timer", ...; NULL without memory samples */
    const char *share_basis;      /* "latency", "cpu-time" or "accesses" */
    const char *why_inconclusive; /* NULL if no blind spot could hide much */
    uint32_t is_measured;         /* otherwise the evidence is inferred */
    uint32_t line_size;
    uint64_t samples, loads, stores;
    uint64_t hitm_local, hitm_remote, peer_local, peer_remote;
    uint64_t lost, decode_errors;
    size_t finding_count, warning_count;
    const char *const *warnings;
    double share_below_floor; /* of findings too small to be listed without `show_all` */
    double could_hide;        /* the largest share that a finding in a blind spot could have */
    size_t wait_count;
    double blocked_seconds,
        spinning_seconds;          /* asleep on locks, and spinning; negative if not known */
    const char *why_waits_unknown; /* NULL if all lock waits could be seen */
};

struct auxc2c_finding {
    size_t size;
    const char *id, *name;
    uint32_t verdict; /* enum auxc2c_verdict */
    uint32_t thread_count;
    const char *confidence; /* "low", "medium" or "high" */
    double share;           /* of all sampled cost */
    uint64_t stride;
    const char *advice, *proposed_code;
    size_t line_count;
    const char *advice_notes; /* what did not fit in `advice`, alternatives and cautions; or NULL */
    size_t edit_count;
};

struct auxc2c_line {
    size_t size;
    uint64_t address;
    double share;
    uint32_t verdict; /* enum auxc2c_verdict */
    uint32_t thread_count;
    uint64_t loads, stores;
    uint64_t hitm_local, hitm_remote, peer_local, peer_remote;
    size_t access_count;
};

struct auxc2c_access {
    size_t size;
    uint32_t offset, access_size;
    uint64_t loads, stores;
    uint64_t ip;
    const char *field;       /* "pool.shards[3].lock" */
    const char *object_kind; /* "global", "heap", "stack", "tls" or "mapping" */
    const char *object, *type, *allocated_at;
    const char *binary, *function, *source;
    const uint32_t *tids, *cpus;
    size_t tid_count, cpu_count;
};

/* Later versions may add kinds. */
enum auxc2c_edit_kind {
    AUXC2C_EDIT_RECORD,   /* gaps between its members, or after the last */
    AUXC2C_EDIT_VARIABLE, /* it starts a line */
    AUXC2C_EDIT_ELEMENTS, /* each becomes the first of `factor` */
    AUXC2C_EDIT_ROWS,     /* each gets `factor` more elements */
    AUXC2C_EDIT_BLOCKS,   /* each is allocated a line longer */
    AUXC2C_EDIT_VALUES,   /* that a pointer leads to need a padded type */
    AUXC2C_EDIT_LOCAL,    /* it leaves the stack */
    AUXC2C_EDIT_RANGES,   /* the work is dealt out differently, and the layout stays */
};

struct auxc2c_edit {
    size_t size;
    uint32_t kind;     /* enum auxc2c_edit_kind */
    uint32_t is_ready; /* as a layout it is safe; auxc2c_make_patch() also checks the source */
    const char *target, *path; /* the type, variable, array or call, and where it is declared */
    uint64_t line;
    const char *type;
    uint64_t factor, old_size, new_size;
    size_t gap_count;
};

/* What parts a member of a record from those before it. */
struct auxc2c_gap {
    size_t size;
    const char *before; /* the member's name; NULL at the record's end, or if it has none */
    size_t member_index;
    uint64_t bytes; /* of padding; 0 where the member is aligned to a line instead */
};

enum auxc2c_wait_kind {
    AUXC2C_LOCK_WAIT,
    AUXC2C_SPIN_WAIT,
};

struct auxc2c_wait {
    size_t size;
    const char *id, *name;
    uint32_t kind; /* enum auxc2c_wait_kind */
    uint32_t thread_count;
    const char *what; /* "mutex", "rwlock", ... */
    double seconds;   /* summed over the threads */
    double share;     /* of the time that the threads ran or slept on locks */
    const char *advice;
    size_t waiter_count, holder_count;
};

/* A function that waited, or that held the lock or wrote what a spin read. */
struct auxc2c_wait_party {
    size_t size;
    const char *binary, *function, *source;
    uint64_t ip;
    double share;      /* of the wait */
    const char *doing; /* what a holder mostly did meanwhile: "asleep in fsync" */
};

/*
 * Findings, their lines, waits and their parties come costliest first, accesses by offset. Each
 * function returns AUXC2C_BAD_ARGUMENT for an index past the end, which makes it a loop's
 * condition.
 */
AUXC2C_API enum auxc2c_status auxc2c_get_summary(const struct auxc2c_analysis *analysis,
                                                 struct auxc2c_summary *summary);
AUXC2C_API enum auxc2c_status auxc2c_get_finding(const struct auxc2c_analysis *analysis,
                                                 size_t finding_index,
                                                 struct auxc2c_finding *finding);
AUXC2C_API enum auxc2c_status auxc2c_get_line(const struct auxc2c_analysis *analysis,
                                              size_t finding_index, size_t line_index,
                                              struct auxc2c_line *line);
AUXC2C_API enum auxc2c_status auxc2c_get_access(const struct auxc2c_analysis *analysis,
                                                size_t finding_index, size_t line_index,
                                                size_t access_index, struct auxc2c_access *access);
AUXC2C_API enum auxc2c_status auxc2c_get_edit(const struct auxc2c_analysis *analysis,
                                              size_t finding_index, size_t edit_index,
                                              struct auxc2c_edit *edit);
AUXC2C_API enum auxc2c_status auxc2c_get_gap(const struct auxc2c_analysis *analysis,
                                             size_t finding_index, size_t edit_index,
                                             size_t gap_index, struct auxc2c_gap *gap);
AUXC2C_API enum auxc2c_status auxc2c_get_wait(const struct auxc2c_analysis *analysis,
                                              size_t wait_index, struct auxc2c_wait *wait);
AUXC2C_API enum auxc2c_status auxc2c_get_waiter(const struct auxc2c_analysis *analysis,
                                                size_t wait_index, size_t waiter_index,
                                                struct auxc2c_wait_party *waiter);
AUXC2C_API enum auxc2c_status auxc2c_get_holder(const struct auxc2c_analysis *analysis,
                                                size_t wait_index, size_t holder_index,
                                                struct auxc2c_wait_party *holder);

/* Texts. Release each with free(); on failure it is NULL. */

/* What `auxc2c report --json` prints, with an empty profile. */
AUXC2C_API enum auxc2c_status auxc2c_analysis_json(const struct auxc2c_analysis *analysis,
                                                   char **json, struct auxc2c_error *error);

#define AUXC2C_ALL_FINDINGS SIZE_MAX

/*
 * What `auxc2c fix` prints for the sources in `source_root`, by default the current folder, which
 * it never writes to. `left_alone` may be NULL; it gets a line for each finding with an edit that
 * was not made, with the reason, or NULL if there is none.
 */
AUXC2C_API enum auxc2c_status auxc2c_make_patch(const struct auxc2c_analysis *analysis,
                                                size_t finding_index, const char *source_root,
                                                char **patch, char **left_alone,
                                                struct auxc2c_error *error);

/* Comparing two reports, as `auxc2c diff` does */

/* A digest is what a comparison needs of a report. It outlasts its analysis. */
AUXC2C_API enum auxc2c_status auxc2c_digest_analysis(const struct auxc2c_analysis *analysis,
                                                     struct auxc2c_digest **digest,
                                                     struct auxc2c_error *error);
/* Of a report that was saved as JSON, or merged. */
AUXC2C_API enum auxc2c_status auxc2c_digest_file(const char *path, struct auxc2c_digest **digest,
                                                 struct auxc2c_error *error);
/* Free its diffs first. Accepts NULL. */
AUXC2C_API void auxc2c_digest_free(struct auxc2c_digest *digest);

/* Refuses reports of different sources. */
AUXC2C_API enum auxc2c_status auxc2c_compare(const struct auxc2c_digest *before,
                                             const struct auxc2c_digest *after,
                                             struct auxc2c_diff **diff, struct auxc2c_error *error);
/* Accepts NULL. */
AUXC2C_API void auxc2c_diff_free(struct auxc2c_diff *diff);

struct auxc2c_diff_summary {
    size_t size;
    uint32_t is_worse;      /* something is new or worse */
    uint32_t is_conclusive; /* no blind spot could hide a change */
    size_t difference_count;
};

enum auxc2c_change {
    AUXC2C_NEW,
    AUXC2C_WORSE,
    AUXC2C_SAME,
    AUXC2C_BETTER,
    AUXC2C_FIXED,
};

struct auxc2c_difference {
    size_t size;
    const char *name;
    const char *wait_kind; /* "lock" or "spin"; NULL for a finding */
    uint32_t change;       /* enum auxc2c_change */
    uint32_t is_unknown;   /* a blind spot could explain it, so `change` is AUXC2C_SAME */
    double share_before, share_after;
    double seconds_before, seconds_after; /* negative if not known */
    double noise;                         /* the least change of share that would have counted */
};

AUXC2C_API enum auxc2c_status auxc2c_get_diff_summary(const struct auxc2c_diff *diff,
                                                      struct auxc2c_diff_summary *summary);
/* Findings come before waits, and among each the changes first. */
AUXC2C_API enum auxc2c_status auxc2c_get_difference(const struct auxc2c_diff *diff, size_t index,
                                                    struct auxc2c_difference *difference);
/* What `auxc2c diff --json` prints. Release it with free(). */
AUXC2C_API enum auxc2c_status auxc2c_diff_json(const struct auxc2c_diff *diff, char **json,
                                               struct auxc2c_error *error);

/* "false-sharing", "true-sharing", "mixed" or "unclear"; NULL for another value. */
AUXC2C_API const char *auxc2c_verdict_name(uint32_t verdict);
/* The library's, such as "1.0.0". */
AUXC2C_API const char *auxc2c_version(void);

#ifdef __cplusplus
}
#endif

#endif
