/* The inside of M, shared by memory.c, continuity.c and registers.c. */
#pragma once

#include "synth/flow/clues.h"
#include "synth/flow/linked_words.h"
#include "synth/flow/listings.h"
#include "synth/flow/state.h"
#include "synth/flow/window.h"

/* A precise sample says which instruction ran, but only roughly when. */
struct precise_watch {
    const struct traced_tick *tick; /* the thread's next one, or NULL */
    uint64_t from;                  /* UINT64_MAX without one */
    uint32_t passes;
    uint32_t alike; /* a bit for each register that held the same at every pass */
    struct term registers[REGISTER_COUNT];
};

struct flow_memory {
    struct word_oracle oracle;
    const struct flow_clues *clues;
    struct clue_sink *gathered; /* in the first pass */
    struct time_stretch stretch;
    struct unknowns unknowns;
    uint32_t unknowns_room, accesses_room;
    uint32_t solved; /* the unknowns that the last tick dealt with */
    /* User code gets its registers back from the kernel, so each has its own. */
    struct address_tracker user, kernel;
    uint64_t next_ip, next_kernel_ip; /* each holds only if this runs next */

    bool has_stint, is_suspended; /* in the kernel since `stint.end_time` */
    struct traced_stint stint;
    const struct traced_stint *linked; /* as the first pass left it */
    size_t kept_facts;
    uint64_t last_kept; /* the end of the last stint for which there was room */
    const struct traced_tick *last_tick;
    struct precise_watch watch;
    bool is_in_gap, has_lost_trace;
    uint64_t gap_start;

    uint64_t cycles;
    uint64_t announced_ip; /* an instruction whose access has been given already */
    struct window window;
    struct listings listings;
    struct linked_words linked_words;
    uint8_t record[UINT16_MAX];
};

/* Whether one of so many parts of the room for waiting is used up. */
static inline bool memory_is_filled(const struct flow_memory *memory, unsigned parts)
{
    return memory->unknowns.count >= memory->unknowns_room / parts ||
           memory->window.count >= memory->accesses_room / parts ||
           memory->window.samples.count >= WINDOW_SAMPLES / parts;
}

static inline bool memory_has_same_runner(const struct flow *flow)
{
    const struct flow_context *who = &flow->memory->window.who, *now = &flow->now;
    return who->tid == now->tid && who->cpu == now->cpu && who->pid == now->pid;
}

/* Gives what waits, with the addresses that follow by now. */
void memory_close_window(struct flow *flow);

/* User code runs at `ip`, other than straight on from the last. */
void continuity_take_up(struct flow *flow, uint64_t ip);
/* Before what runs outside user code: ends the stint if another thread has the CPU now. */
void continuity_keep_to_one_runner(struct flow *flow);
/* Ends the stint, where the trace does not show the thread coming back. */
void continuity_leave(struct flow *flow);

/* Looks for the tick that the thread was suspended for, until that time. */
void registers_take_tick(struct flow *flow, uint64_t until);
/* Waits for the thread's first precise sample that lies wholly in the future. */
void registers_watch_next(struct flow *flow);
/*
 * Once `watch.from` is reached, before running from `ip` to `next_ip`: where on the way to call
 * registers_note_pass(), or 0.
 */
uint64_t registers_watched_place(struct flow *flow, uint64_t ip, uint64_t next_ip);
void registers_note_pass(struct flow_memory *memory);
