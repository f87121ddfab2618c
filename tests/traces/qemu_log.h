/* Reads what `qemu-aarch64 -singlestep -d exec,cpu,page,nochain` says of a static program. */
#pragma once

#include <stdio.h>

#include "base/vec.h"
#include "decoder/insn.h"

enum {
    LOGGED_THREADS = 4,
    LOGGED_STACK_WORDS = 32,
    LOGGED_REGISTERS = 33, /* X0 to X30, SP, PC */
};

struct logged_tick {
    size_t step; /* the one that it comes before */
    uint64_t registers[LOGGED_REGISTERS];
    /* The log shows no memory: these are the whole words that were stored, and else REMOVED_WORD.
     */
    uint64_t stack[LOGGED_STACK_WORDS];
};

struct logged_thread {
    VEC(uint64_t) steps;
    VEC(struct logged_tick) ticks;
    size_t start; /* the steps of the first thread before it made this one */
};

struct logged_range {
    uint64_t start, end;
};

struct qemu_log {
    const uint8_t *code;
    struct logged_range text;
    /* Gets "i TID IP" for each step, "m TID IP ADDRESS" for each access, "s" likewise for stores.
     */
    FILE *truth;
    uint32_t first_tid;
    uint64_t tick_period, first_tick; /* in steps of a thread */
    struct logged_thread threads[LOGGED_THREADS];
    VEC(struct logged_range) writable; /* in the end */
};

/* Set the members before `threads`, and zero the rest. False for bad input. */
bool qemu_log_read(struct qemu_log *log, FILE *input);
void qemu_log_free(struct qemu_log *log);
