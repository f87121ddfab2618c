/* What every source's events become. */
#pragma once

#include "perfdata/sample.h"

enum sample_kind {
    SAMPLE_MEMORY, /* one load or store: recorded (PEBS, IBS) or made for M */
    SAMPLE_PLAIN,  /* a recorded sample that is no access itself, such as a timer tick */
    SAMPLE_INSTRUCTION,
    SAMPLE_CYCLES,
    SAMPLE_BRANCH,
    SAMPLE_TRANSACTION,
    SAMPLE_PTWRITE,
    SAMPLE_POWER,
    SAMPLE_AUX_OUTPUT,
    SAMPLE_INTERRUPT,
    SAMPLE_CACHE_EVENT, /* f, m, t and a: an access that M also reports */
    SAMPLE_ERROR,       /* a decode error or a gap */
    SAMPLE_KIND_COUNT,
    /* Never listed: one thing that a spinning tick was polling. Each has the tick's whole cost. */
    SAMPLE_POLL = SAMPLE_KIND_COUNT,
};

enum sample_flag {
    SAMPLE_LOAD = 1 << 0, /* as sampled; both are set only for a decoded read-modify-write */
    SAMPLE_STORE = 1 << 1,
    SAMPLE_LOCKED = 1 << 2,
    SAMPLE_EXACT = 1 << 3,      /* `ip` is the instruction that made the access */
    SAMPLE_KERNEL = 1 << 4,     /* the CPU was in kernel mode */
    SAMPLE_INFERRED = 1 << 5,   /* the address comes from decoding, not from the hardware */
    SAMPLE_RECORDED = 1 << 6,   /* a SAMPLE record of the file, not a synthesised one */
    SAMPLE_REMOTE = 1 << 7,     /* served from another NUMA node */
    SAMPLE_HITM = 1 << 8,       /* from a line modified in another core's cache */
    SAMPLE_PEER = 1 << 9,       /* from another core's cache, modified or not; never with HITM */
    SAMPLE_SNOOP_HIT = 1 << 10, /* another cache held the line, clean */
    SAMPLE_MISS = 1 << 11,      /* missed at `level` */
    SAMPLE_BLOCKED_DATA = 1 << 12,
    SAMPLE_BLOCKED_ADDRESS = 1 << 13,
    SAMPLE_OTHER_CORE = 1 << 14, /* another core's cache served it, whatever HITM and PEER mean */
    SAMPLE_FLAG_BITS = 15,
    SAMPLE_SPINS = 1 << 15, /* its tick was spinning; only where SAMPLE_POLL is asked for */
};

/* Where the data came from: exactly one per sample. */
enum memory_level {
    LEVEL_UNKNOWN,
    LEVEL_L1,
    LEVEL_FILL_BUFFER,
    LEVEL_L2,
    LEVEL_LLC, /* or any cache beyond it; with SAMPLE_REMOTE, another node's cache */
    LEVEL_DRAM,
    LEVEL_IO,
    LEVEL_UNCACHED,
    LEVEL_COUNT,
};

/* Why a timer tick says nothing of where its time went. One that waited for no memory does say. */
enum blindness {
    BLIND_NOT,
    BLIND_NO_CODE,    /* the binary or generated code is missing, or undecodable */
    BLIND_NO_ADDRESS, /* the charged access's address does not follow */
    BLIND_HELD_UP,    /* the kernel had interrupts off, so the tick came late */
};

/* The bits that perf uses for its `flags` field. */
enum branch_flag {
    BRANCH_TAKEN = 1 << 0,
    BRANCH_CALL = 1 << 1,
    BRANCH_RETURN = 1 << 2,
    BRANCH_CONDITIONAL = 1 << 3,
    BRANCH_SYSCALL = 1 << 4,
    BRANCH_ASYNC = 1 << 5,
    BRANCH_INTERRUPT = 1 << 6,
    BRANCH_TX_ABORT = 1 << 7,
    BRANCH_TRACE_BEGIN = 1 << 8,
    BRANCH_TRACE_END = 1 << 9,
    BRANCH_IN_TX = 1 << 10,
    BRANCH_VM_ENTRY = 1 << 11,
    BRANCH_VM_EXIT = 1 << 12,
};

/* The rarely needed parts of a sample; whatever is absent is zero. */
struct sample_detail {
    struct words callchain; /* innermost first, possibly with perf's context markers */
    struct words branches;  /* three words a branch, newest first */
    struct registers registers;
    struct bytes user_stack;
    struct bytes raw; /* for synthesised events, laid out as perf's own */
    const char *text; /* script's `synth` field, or an error's message */
    uint32_t error_code;
    uint64_t instructions, cycles; /* since the last sample that had them, for IPC */
    uint64_t cgroup;
};

enum {
    SPIN_LOOP_BITS = 25,
    SPIN_LOOPS = (1 << SPIN_LOOP_BITS) - 1,
    MOST_POLLS = 4,
};

/* The loop in which a tick was spinning. */
struct spin_mark {
    uint32_t loop : SPIN_LOOP_BITS; /* a hash, and never 0 */
    uint32_t only_waits : 1;        /* its code can be neither a delay nor a count nor a search */
    uint32_t answers : 1;           /* its function goes on to write its first poll */
    uint32_t poll : 2;              /* which of the loop's, the likeliest first */
    uint32_t depth : 3;             /* how many calls from the loop the tick was */
};

struct sample {
    uint64_t time; /* 0 if the recording has none */
    uint64_t ip;
    uint64_t address; /* of the data, or a branch's target; 0 if unknown */
    uint64_t physical;
    uint64_t period;
    /*
     * In the unit of the source's share basis. A timer tick (SAMPLE_PLAIN) carries its whole time
     * and is followed by the accesses it yields, with the same `time`, which split that cost.
     */
    uint64_t cost;
    uint64_t data_source;   /* perf's encoding, for script and inject */
    uint32_t pid, tid, cpu; /* UNKNOWN_ID where not known */
    uint32_t latency;       /* cycles; 0 if not measured */
    uint16_t flags;         /* enum sample_flag */
    uint16_t branch;        /* enum branch_flag */
    uint16_t size;          /* of the access; 0 if not known yet */
    uint16_t event;         /* index into the recording's `events` */
    uint8_t kind, level;
    uint8_t insn_length;   /* 0 if not known */
    uint8_t blindness;     /* of a tick, where SAMPLE_MEMORY is asked for as well */
    struct spin_mark spin; /* with SAMPLE_SPINS */
    /* What sample_detail() reads, valid only during delivery. `detail` wins if both are set. */
    const uint8_t *record;
    const struct sample_detail *detail;
};
