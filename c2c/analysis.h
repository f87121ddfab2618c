/*
 * The result of analysing a recording. Text, JSON, HTML, the viewer and the library all show this,
 * and judge nothing themselves. Its strings come from outside: escape them when showing them.
 */
#pragma once

#include "c2c/advice/result.h"
#include "c2c/counts.h"
#include "c2c/kernel_time.h"
#include "c2c/wait.h"
#include "naming/names.h"
#include "synth/source.h"

enum verdict {
    VERDICT_FALSE_SHARING,
    VERDICT_TRUE_SHARING,
    VERDICT_MIXED,
    VERDICT_UNCLEAR,
};

enum confidence {
    CONFIDENCE_LOW,
    CONFIDENCE_MEDIUM,
    CONFIDENCE_HIGH,
};

/* "false-sharing", "high", "cpu-time", "heap": the words of the JSON contract. */
const char *verdict_name(enum verdict verdict);
const char *confidence_name(enum confidence confidence);
const char *share_basis_name(enum share_basis basis);
const char *object_kind_name(enum object_kind kind);
/* The other way. Any other word, or NULL, gives unclear and accesses. */
enum verdict verdict_named(const char *name);
enum share_basis share_basis_named(const char *name);

struct finding_id {
    char text[13];
};

/* A hash of the name. */
struct finding_id finding_id(const char *name);
/* What a share is a share of: "CPU time". */
const char *share_basis_label(enum share_basis basis);

/* Ascending. */
typedef SPAN(const uint32_t) id_span;

enum latency_class {
    LATENCY_REMOTE, /* remote HITM or peer */
    LATENCY_LOCAL,  /* local HITM or peer */
    LATENCY_OTHER,  /* every other load */
    LATENCY_CLASSES,
};

/* Of the loads that came with a latency. */
struct latencies {
    uint64_t cycles[LATENCY_CLASSES], loads[LATENCY_CLASSES];
};

struct call_chain {
    uint64_t samples;
    SPAN(const struct code_name *) callers; /* innermost first */
    SPAN(const uint64_t) addresses;         /* of the same callers */
};

/* One node's part in an access. */
struct node_use {
    uint32_t node;
    id_span cpus;
    uint64_t hitm_local, hitm_remote, peer_local, peer_remote, stores;
};

/* The samples of a line with one offset, size and field, and equal --coalesce keys. */
struct access {
    uint32_t offset, size; /* cut at the line's end; size is 0 if nothing gives it */
    uint64_t ip;           /* with `pid` and `time`, where the costliest of them happened */
    uint32_t pid;
    uint64_t time;
    bool reads, writes; /* for the verdict, so a locked load writes */
    bool is_shared;     /* another thread uses these very bytes, and one of them writes */
    bool in_kernel;
    bool straddles; /* it continues on a neighbouring line */
    struct counts counts;
    struct latencies latencies;
    uint64_t cost;
    id_span pids, tids, cpus;
    SPAN(const struct node_use) nodes;
    const struct code_name *code; /* never NULL */
    const struct data_name *data; /* never NULL; its addresses are relative to line->address */
    SPAN(const struct call_chain) chains; /* the most frequent, in that order */
    uint64_t chained_samples;             /* with any chain, kept or not */
};

struct own_place {
    const struct code_name *code;
    uint64_t ip; /* of a caller, inside its call */
};

/* The user's own code at an access; inside a library, its most frequent caller there. */
struct own_place access_own_place(const struct access *access);

static inline const struct code_name *access_own_code(const struct access *access)
{
    return access_own_place(access).code;
}

enum {
    MAX_LINE_SIZE = 512,
    TIMELINE_SLOTS = 64,
};

/* A bit for each byte of a line. */
struct byte_set {
    uint64_t words[MAX_LINE_SIZE / 64];
};

static inline bool byte_set_has(const struct byte_set *set, uint32_t offset)
{
    return set->words[offset / 64] & BIT(offset % 64);
}

/* One thread's use of a line. */
struct line_thread {
    uint32_t pid, tid;
    uint32_t inner_pid, inner_tid; /* as its container knows them, or UNKNOWN_ID */
    const char *comm;              /* or NULL */
    id_span cpus;
    uint64_t loads, stores, cost;
    struct byte_set read, written;
    uint64_t active; /* a bit for each timeline slot in which it was sampled here */
};

/* How often the line was seen to pass between two threads, or two nodes. `first` <= `second`. */
struct rivalry {
    uint32_t first, second;
    uint64_t on_same_bytes, on_other_bytes;
};

/* The same between two accesses, given as indexes into the line's; what advice replays. */
typedef struct rivalry access_rivalry;

/* An access on one side of a handover. */
struct line_hold {
    uint64_t time, ip;
    uint32_t tid, cpu;
    uint32_t access; /* index into the line's */
    bool writes;
};

/* The line passes from one thread to another. */
struct handover {
    struct line_hold giver, taker;
};

struct line {
    uint64_t address; /* virtual, in the process that spent most on it */
    enum verdict verdict;
    bool is_measured;       /* the hardware saw it contended */
    bool only_hyperthreads; /* all conflicts were inside one core */
    uint64_t cost;
    double share; /* of all sampled cost */
    struct counts counts;
    struct latencies latencies;
    uint64_t conflicts_on_same_bytes, conflicts_on_other_bytes;
    id_span home_nodes;                       /* of its physical addresses */
    uint32_t physical_addresses;              /* how many different ones it had */
    SPAN(const struct access) accesses;       /* by offset, then cost */
    SPAN(const struct data_name *) objects;   /* one name for each object on the line */
    SPAN(const struct line_thread) threads;   /* costliest first */
    SPAN(const struct rivalry) thread_rivals; /* most frequent first, as are the next two */
    SPAN(const struct rivalry) node_rivals;
    SPAN(const access_rivalry) access_rivals;
    SPAN(const struct handover) handovers; /* some of them, in order; see lists_handovers */
    uint32_t timeline[TIMELINE_SLOTS];     /* samples over first_time to last_time, maybe thinned */
    const struct finding *finding;
};

/* A field of a finding, summed over its lines. */
struct finding_field {
    const char *name; /* the full path on one line, the pattern over several; never NULL */
    const struct access *example; /* the costliest access to it */
    uint64_t loads, stores, cost;
    uint32_t readers, writers; /* threads */
    bool is_shared;
};

/* One problem to fix: a line, or the lines of one array, type or allocation site. */
struct finding {
    const char *id;   /* a hash of the name */
    const char *name; /* the same across runs and builds */
    enum verdict verdict;
    enum confidence confidence;
    uint64_t resolution_ns; /* turns shorter than this would look the same; 0 with snoops */
    bool is_measured, only_hyperthreads;
    bool in_kernel; /* its data is the kernel's, so it has no edits */
    uint64_t cost;
    double share;
    uint64_t ticks; /* independent samples behind `share`, for estimating its noise */
    struct counts counts;
    uint64_t stride; /* of the array or the blocks that it folds; or 0 */
    uint32_t thread_count;
    SPAN(const struct line *) lines;         /* costliest first */
    SPAN(const struct finding_field) fields; /* costliest first */
    struct advice advice;
};

/* Whether such data is of the true part of a mixed finding, as the slots of a queue are. */
bool remains_shared(const struct finding *finding, const struct data_name *data);

/* The costliest written field, if a runtime laid it out, so that no edit of C's applies; or NULL.
 */
const struct finding_field *finding_runtime_field(const struct finding *finding);

/* What is kept of a problem that is not listed. */
struct gist {
    const char *id, *name;
    enum verdict verdict;
    double share;
    uint64_t ticks;
};

static inline struct gist finding_gist(const struct finding *finding)
{
    return (struct gist){finding->id, finding->name, finding->verdict, finding->share,
                         finding->ticks};
}

/* In the order in which they are blamed. */
enum blind_cause {
    BLIND_SOURCE,
    BLIND_FILTERED,
    BLIND_TRACE,
    BLIND_ONE_CPU,
    BLIND_CUT,
    BLIND_LOST,
    BLIND_SAMPLED_ADDRESS,
    BLIND_ONE_THREAD,
    BLIND_STORES,
    BLIND_NEAR_CORES,
    BLIND_USER,
    BLIND_KERNEL,
    BLIND_KERNEL_CODE,
    BLIND_KERNEL_HELD_UP,
    BLIND_UNTICKED,
    BLIND_CODE,
    BLIND_ADDRESS,
    BLIND_TRACED_ADDRESS,
    BLIND_MAPPING,
    BLIND_DROPPED,
    BLIND_UNDECIDED,
    BLIND_ALONE,
    BLIND_FEW,
    BLIND_CAUSES,
};

struct blind_spot {
    double share;
    double could_hold; /* the largest share that a finding could have, and yet hide in it */
    const char *what;  /* its kind, as JSON has it */
    const char *cause, *remedy;
};

/* Its shares are of all the threads' time, sampled or not, and add up to 1. */
struct account {
    double wall, cpu, kernel; /* seconds; negative if not known */
    double blocked,
        spinning; /* the same: asleep on locks, and the part of `cpu` that only waited */
    double harmless, contended;
    struct blind_spot blind_spots[BLIND_CAUSES];
};

/* Weaker than a finding: worth a look, never a reason to fail a gate. */
enum hint_kind {
    HINT_ADJACENT_LINES, /* different threads write the two halves of an aligned pair of lines */
    HINT_SPLIT_ATOMIC,   /* an atomic access straddles two lines */
    HINT_LATENT_SHARING, /* only this run's placement put a line's edge between two writers */
};

struct hint {
    enum hint_kind kind;
    uint64_t address;
    double share;
    const char *name, *text;
};

/* The contended cost of one data object or function. */
struct rollup {
    const char *name;
    double share;
    uint64_t loads, stores, contended_loads;
    SPAN(const struct finding *) findings;
};

enum coalesce_key {
    COALESCE_PID = 1 << 0,
    COALESCE_TID = 1 << 1,
    COALESCE_IP = 1 << 2,
    COALESCE_BINARY = 1 << 3,
};

struct analysis {
    const char *path;
    const char *host;   /* that was recorded; or NULL */
    const char *source; /* "pebs", ...; NULL if the recording has no memory samples */
    enum arch arch;
    SPAN(const char *) events;    /* the names of those that gave memory samples */
    bool is_measured;             /* the evidence: measured or inferred */
    const char *why_inconclusive; /* the blindest spot, with the way out; NULL if conclusive */
    struct account account;
    struct kernel_time kernel;
    enum share_basis share_basis;
    bool latency_is_filtered;
    uint32_t line_size;
    unsigned coalesce; /* enum coalesce_key */
    uint64_t first_time, last_time;
    uint32_t thread_count, cpu_count; /* that were sampled */
    uint64_t total_cost;
    uint64_t ticks;           /* independent samples behind `total_cost` */
    uint64_t effective_ticks; /* fewer, where they stand for different periods */
    struct counts totals;
    struct counts contended_totals; /* over `lines` */
    /* Over every line with a HITM or peer load, contended or not, as perf c2c sums them. */
    struct counts snooped_totals;
    uint64_t snooped_lines;
    uint64_t lost, decode_errors;
    double unresolved_share; /* of ticks or executed accesses that gave no address; or -1 */
    SPAN(const char *) warnings;
    SPAN(const struct finding) findings; /* costliest first, as are all below */
    SPAN(const struct gist) below_floor; /* too small to list */
    double share_below_floor;
    SPAN(const struct gist) undecided; /* shared, but perhaps in turns */
    wait_span waits, minor_waits;      /* the latter are too small to list */
    const char *why_waits_unknown;     /* why some or all lock waits could not be seen; or NULL */
    bool waits_were_hidden;            /* the recorder tried to see those */
    bool waits_lead;                   /* the first outweighs every finding */
    SPAN(const struct line *) lines;
    SPAN(const struct hint) hints;
    SPAN(const struct rollup) by_object;
    SPAN(const struct rollup) by_function;
};
