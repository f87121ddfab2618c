/*
 * The trace from one PSB to the next, made ready for libipt. Times are worked out, and what libipt
 * does not know is taken out as notes. Each such packet is overwritten by an EXSTOP, which has the
 * same way of owning a FUP, so libipt still tells where in the flow the note belongs.
 */
#pragma once

#include "base/vec.h"
#include "decoder/pt/clock.h"

/* What a PSB+ says. */
struct ipt_header {
    bool has_ip; /* control flow was being traced, and had come to `ip` */
    uint64_t ip;
    uint64_t tsc; /* or 0 */
    bool has_mode;
    uint8_t mode; /* the bits of MODE.Exec */
    bool in_transaction;
};

/* Holds for the packets from `offset` on. */
struct ipt_time_mark {
    uint32_t offset;
    bool is_exact;
    bool follows_pause; /* tracing was off or overflowed since the mark before */
    uint64_t tsc, cycles;
};

enum ipt_note_type {
    IPT_NOTE_EXSTOP, /* a real one */
    IPT_NOTE_MWAIT,  /* this and the next belong to the EXSTOP that follows, if one does */
    IPT_NOTE_PWRE,
    IPT_NOTE_OVERFLOW, /* the notes before it wait for their FUP no longer */
    IPT_NOTE_PEBS,
    IPT_NOTE_EVENT,          /* CFE, with its EVDs as items */
    IPT_NOTE_INTERRUPT_FLAG, /* `code` is its new value */
};

struct ipt_item {
    uint8_t block, id; /* for an EVD, `id` is its type */
    uint64_t value;
};

struct ipt_note {
    uint32_t offset;
    enum ipt_note_type type;
    bool has_ip;
    bool at_branch; /* it came with a branch or an interrupt, and left no EXSTOP */
    uint8_t code, vector;
    uint32_t first_item, item_count;
    uint64_t payload; /* of an MWAIT or a PWRE */
};

/*
 * Packets that say only where branches went and what time it is, and that no event waits for, so
 * they can be read without libipt.
 */
struct ipt_stretch {
    uint32_t start;
    uint32_t last;    /* a TNT or TIP at or near its end */
    uint64_t last_ip; /* that a TIP at `start` would be compressed against */
    uint8_t mode[2];  /* the last MODE.Exec that libipt has seen, or PADs */
};

/* All zeros is an empty one; it can be prepared again and again. */
struct ipt_segment {
    uint8_t *bytes;
    size_t size;   /* of the whole packets before any damage */
    size_t extent; /* up to the next PSB, or the end */
    bool is_damaged;
    struct ipt_header header;
    VEC(struct ipt_time_mark) marks; /* ascending in every field */
    VEC(struct ipt_note) notes;
    VEC(struct ipt_item) items;
    VEC(struct ipt_stretch) stretches;
};

/* `bytes` start with a PSB. */
void ipt_header_read(const uint8_t *bytes, size_t size, uint64_t reference,
                     struct ipt_header *header);

/*
 * `bytes` start with a PSB, and are changed up to the next one; `size` is below 4 GiB. `clock` is
 * a fresh one. False without memory.
 */
bool ipt_segment_prepare(struct ipt_segment *segment, uint8_t *bytes, size_t size,
                         struct ipt_clock clock, bool has_event_trace);
void ipt_segment_free(struct ipt_segment *segment);
