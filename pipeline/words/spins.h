/* What a spin is called, and the sentences about it. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "c2c/wait.h"

struct spin_story {
    const struct data_name *data; /* NULL if no tick showed the address */
    const struct code_name *loop;
    const char *waiter; /* the user's function, where the loop is a library's */
    bool is_atomic;     /* it tries to take what it polls */
    uint64_t writes;    /* that were sampled */
};

bool spin_is_on_lock(const struct spin_story *story);
void name_spin(const struct spin_story *story, struct buffer *name);
/* Sets `what`, `evidence` and `advice`. False without memory. */
bool word_spin(const struct spin_story *story, struct arena *arena, struct wait *wait);
