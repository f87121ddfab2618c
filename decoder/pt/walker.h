/*
 * Follows the control flow of an Intel PT trace through the code. Around events, libipt's query
 * layer reads the packets and works around the CPU's errata, and the walk goes block by block.
 * Between them it takes remembered paths. Only in builds with libipt.
 */
#pragma once

#include "decoder/pt/blocks.h"
#include "decoder/pt/segment.h"

enum ipt_depth {
    IPT_DEPTH_CODE,    /* every instruction */
    IPT_DEPTH_PACKETS, /* only the addresses that packets hold */
    IPT_DEPTH_HEADERS, /* only those of PSB+ */
    IPT_DEPTH_EVENTS,  /* the trace has no control flow */
};

struct ipt_settings {
    enum ipt_depth depth;
    struct ipt_rates rates;
    bool has_event_trace;
    bool walks_slowly; /* asks libipt about every branch: the oracle for the fast walk */
    uint16_t family;   /* of an Intel CPU, for its errata; 0 if not known */
    uint8_t model, stepping;
};

/* How a run of instructions ended. */
enum ipt_outcome {
    IPT_WENT_ON, /* with no branch, or one not taken */
    IPT_BRANCHED,
    IPT_LEFT_TRACE, /* by a branch to where tracing is off; the target may be 0 */
};

/* perf's numbers for these. */
enum ipt_fault {
    IPT_FAULT_BAD_PACKET = 3,
    IPT_FAULT_NO_CODE = 5,
    IPT_FAULT_MISMATCH = 6,
    IPT_FAULT_OVERFLOW = 7,
    IPT_FAULT_LOST_DATA = 8,
    IPT_FAULT_ENDLESS_LOOP = 10,
};

enum ipt_event_type {
    IPT_EVENT_BEGIN, /* the flow starts, or is found again, at `ip` */
    IPT_EVENT_END,   /* it is traced no further than `ip`; `value` is where it went, or 0 */
    IPT_EVENT_INTERRUPTED_END, /* likewise, because of an interrupt */
    IPT_EVENT_INTERRUPT,       /* from `ip` to `value` */
    IPT_EVENT_ABORT,           /* of a transaction, likewise */
    IPT_EVENT_TRANSACTION,     /* begins or commits, as `in_transaction` now says */
    IPT_EVENT_VISIT,           /* without a code walk: `ip` was executed */
    IPT_EVENT_FAULT,           /* `value` is an enum ipt_fault */
    IPT_EVENT_PSB,
    IPT_EVENT_CBR, /* this and the next four: `value` is the packet's payload */
    IPT_EVENT_PTWRITE,
    IPT_EVENT_MWAIT,
    IPT_EVENT_PWRE,
    IPT_EVENT_PWRX,
    IPT_EVENT_NOTE,
};

struct ipt_event {
    enum ipt_event_type type;
    uint64_t ip, value;
    bool ip_in_packet;
    const struct ipt_note *note;
    const struct ipt_item *items; /* the note's */
};

/* Where the walk is. The listener may read it at any time. */
struct ipt_position {
    uint64_t ip; /* 0 if not known */
    bool is_following, in_transaction;
    uint64_t tsc, cycles;
    /* Of the packet in use, and the time marks around it; `next_mark` is NULL after the last. */
    uint32_t offset;
    const struct ipt_time_mark *mark, *next_mark;
};

struct ipt_listener {
    /* The first `count` instructions of the block were executed, and the next is at `to`. */
    void (*ran)(struct ipt_listener *listener, const struct ipt_block *block, unsigned count,
                enum ipt_outcome outcome, uint64_t to);
    /* How many more instructions need only be counted, and are then `skipped`. May be NULL. */
    uint64_t (*quiet)(struct ipt_listener *listener);
    /* Whether that count, and all code seen so far, still hold when time has moved on to `tsc`. */
    bool (*stays_quiet)(struct ipt_listener *listener, uint64_t tsc);
    void (*skipped)(struct ipt_listener *listener, uint64_t count);
    void (*happened)(struct ipt_listener *listener, const struct ipt_event *event);
    /* Time has passed, or the flow made a far jump: the place to call ipt_blocks_set_task(). */
    void (*moved)(struct ipt_listener *listener, bool may_be_other_task);
    /* Whether address filters keep the code at `ip` out of the trace. */
    bool (*is_filtered_out)(struct ipt_listener *listener, uint64_t ip);
    bool only_branches; /* runs that end in no taken branch may go untold */
    bool stop;          /* set it to end the walk */
};

struct ipt_walker;

struct ipt_walker *ipt_walker_create(const struct ipt_settings *settings, struct ipt_blocks *blocks,
                                     struct ipt_listener *listener);
void ipt_walker_destroy(struct ipt_walker *walker);
const struct ipt_position *ipt_walker_position(const struct ipt_walker *walker);

/* Forgets all that earlier trace said. */
void ipt_walker_reset(struct ipt_walker *walker);
/*
 * Walks `bytes`, which start with a PSB, are below 4 GiB, and get overwritten. `offset` is theirs
 * in the stream, `reference` a TSC from about their time, and `next` the PSB+ that follows without
 * a gap, or NULL. False without memory; damage in the trace goes to the listener.
 */
bool ipt_walk(struct ipt_walker *walker, uint8_t *bytes, size_t size, uint64_t offset,
              uint64_t reference, const struct ipt_header *next);
