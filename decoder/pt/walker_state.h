/*
 * What the parts of the walker share: walker.c follows code block by block, walker_paths.c path by
 * path, walker_skim.c likewise while the listener only counts, and walker_events.c applies the
 * events.
 */
#pragma once

#include <intel-pt.h>

#include "decoder/pt/paths.h"
#include "decoder/pt/walker.h"

enum {
    IPT_RETURN_STACK = 64, /* as deep as the CPU's, which decides what it compresses */
    IPT_RETURN_RING = 128, /* with room to write above the top */
};

struct ipt_walker {
    struct ipt_settings settings;
    struct ipt_blocks *blocks;
    struct ipt_paths *paths;
    struct ipt_listener *listener;
    struct pt_config config;
    struct ipt_position at;
    bool is_lost;     /* tracing is on, but we do not know where */
    bool is_aborting; /* the next asynchronous branch ends a transaction */
    bool has_paging;  /* the next move to CR3 has had its PIP, so it was traced */
    bool out_of_memory;

    struct ipt_segment segment;
    struct pt_query_decoder *query;
    int status;                         /* libipt's latest; negative once the segment is over */
    uint64_t tnt_search;                /* the next TNT packet is here or later */
    unsigned bits_left;                 /* of the one before */
    uint64_t cycles_before, latest_tsc; /* the bounds that other segments set */
    size_t next_note, next_stretch;

    bool has_event;   /* `event` has been read, and waits for the flow to reach it */
    bool has_resumed; /* at its address, which is tried only once */
    struct pt_event event;
    uint64_t event_offset, event_end; /* of its packets */
    bool has_next_mode;               /* for the target of the next TIP */
    uint8_t next_mode;

    uint64_t returns[IPT_RETURN_RING];
    unsigned return_top, return_count;
    /* Brent's cycle search, over the blocks since a packet was last needed. */
    uint64_t loop_ip, loop_steps;
};

/*
 * libipt 2.0 stops before the packets of its next answer. 2.1 stops at a TIP too, but has read
 * a TNT or most events already, and the PADs after them.
 */
#define IPT_READS_AHEAD (LIBIPT_VERSION >= 0x201)

static inline uint64_t ipt_query_offset(const struct ipt_walker *walker)
{
    uint64_t offset = 0;
    pt_qry_get_offset(walker->query, &offset);
    return offset;
}

/* Behind the timing packets that come before libipt's next answer, and before all others. */
static inline uint64_t ipt_answer_offset(const struct ipt_walker *walker)
{
    uint64_t offset = ipt_query_offset(walker);
    return IPT_READS_AHEAD && offset ? offset - 1 : offset;
}

static inline void ipt_push_return(struct ipt_walker *walker, uint64_t ip)
{
    walker->returns[++walker->return_top % IPT_RETURN_RING] = ip;
    walker->return_count += walker->return_count < IPT_RETURN_STACK;
}

static inline uint64_t ipt_pop_return(struct ipt_walker *walker)
{
    if (!walker->return_count)
        return 0;
    walker->return_count--;
    return walker->returns[walker->return_top-- % IPT_RETURN_RING];
}

/* Calls that have since returned may still have pushed the oldest ones out. */
static inline unsigned ipt_returns_kept(unsigned count, unsigned most_calls)
{
    return (unsigned)min_u64(count, IPT_RETURN_STACK - most_calls);
}

/* A walk through a stretch. */
struct ipt_sprint {
    const uint8_t *bytes;
    uint32_t at, last; /* the next packet, and the first that is left to libipt */
    uint64_t bits;     /* read and not used: the lowest `bit_count`, the oldest highest */
    unsigned bit_count;
    uint64_t ip, last_ip;
};

/* Goes on for as long as the listener is quiet and nothing unusual comes. */
void ipt_skim(struct ipt_walker *walker, struct ipt_sprint *sprint);

/*
 * Goes as far as paths lead, if libipt is in a stretch and holds no bits. Gives the block to run
 * next, which was looked up before time last moved; or NULL if that is still to be looked up.
 */
const struct ipt_block *ipt_follow_paths(struct ipt_walker *walker);

void ipt_choose_errata(const struct ipt_settings *settings, struct pt_config *config);

/* Moves time on to that of the packet at `offset`. */
void ipt_advance(struct ipt_walker *walker, uint64_t offset);
void ipt_tell(struct ipt_walker *walker, enum ipt_event_type type, uint64_t ip, uint64_t value);
/* Reports the fault and gives up the flow until a packet names an address. */
void ipt_lose_flow(struct ipt_walker *walker, enum ipt_fault fault);
/* The flow goes on at an address that a packet gave. */
void ipt_jump(struct ipt_walker *walker, uint64_t ip, bool is_far);
/* Takes the flow up at `ip`. After a loss it waits, without a word, for code that can be read. */
void ipt_begin(struct ipt_walker *walker, uint64_t ip);

void ipt_fetch_event(struct ipt_walker *walker);
/* The instruction before which the waiting event happened. False if it names none. */
bool ipt_event_address(const struct pt_event *event, uint64_t *ip);
/* Tells of the notes before an offset. `ip` is where the latest event happened. */
void ipt_tell_notes(struct ipt_walker *walker, uint64_t before, uint64_t ip);
void ipt_apply_event(struct ipt_walker *walker);
