/*
 * PART_SLEEPS: where the recorder found threads asleep. Each part stands alone: a head, its sleeps,
 * and then its stacks. Times are of CLOCK_MONOTONIC.
 */
#pragma once

#include <stdint.h>

enum {
    SLEEP_PART_VERSION = 1,
    SLEEP_STACK_WORDS = 512,
};

struct sleep_head {
    uint32_t watched, refused; /* looks at one thread */
    uint32_t sleep_count, stack_count;
};

/* What the system call says of a sleep. Files hold these numbers. */
enum sleep_shape {
    SLEEP_OTHER,
    SLEEP_FOR_CLIENTS, /* accept, epoll and the like */
    SLEEP_FUTEX,
    SLEEP_FUTEX_TWO, /* while the word is 2, which is "contended" in most mutexes */
    SLEEP_MUTEX,     /* laid out as a pthread mutex that `holder` owns */
    SLEEP_SHAPES,
};

struct stored_sleep {
    uint64_t first_look, last_look; /* when those began, of the looks that found it */
    uint64_t ns;                    /* how much of the thread's time it stands for */
    uint64_t address;               /* of the futex, or 0 */
    uint32_t pid, tid;
    uint32_t holder; /* a thread that the memory there names as a pthread lock would; or 0 */
    uint32_t lag_ns; /* from the start of the last look to this thread's turn */
    uint16_t turns;  /* how often it got a CPU meanwhile */
    uint16_t stack;  /* an index */
    uint32_t shape;  /* enum sleep_shape */
};

/*
 * Followed by `word_count` u16 indexes of words above `sp`, by their u64 values, and by the label.
 * Only words that point to code or into that stack are kept, so it holds none of the user's data.
 */
struct stored_stack {
    uint64_t pc, sp;
    uint32_t word_count;
    uint32_t label_size; /* of the program's own name for the lock, without a NUL */
};
