/* Keeps a launched program off the terminal, and holds on to the end of what it would print. */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "base/error.h"

struct output_tail {
    int pipe, stop;
    bool is_read; /* by `reader` */
    pthread_t reader;
    struct buffer text;
    uint64_t dropped_bytes;
};

/*
 * Moves this process, and so all that it starts, into a session of its own. Input from the terminal
 * becomes empty, and output to it goes to the tail; what the user has redirected stays so.
 */
bool output_tail_open(struct output_tail *tail, struct error *error);
/* Call once the program is forked and the signals are held. */
bool output_tail_start(struct output_tail *tail, struct error *error);
/* Reads the rest. `text` then starts with a whole line, and is the caller's to free. */
void output_tail_finish(struct output_tail *tail);
