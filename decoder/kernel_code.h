/* A function of the kernel, made fit to be read like a program's. */
#pragma once

#include "decoder/code_map.h"
#include "symbols/machine.h"

/* Why a tick at some address does not show what the time before it went to. */
enum veil {
    VEIL_NONE,
    VEIL_PATCHED_NEXT, /* only the instruction that it stopped at is unknown */
    VEIL_PATCHED,      /* the kernel has rewritten what ran last */
    VEIL_MASKED,       /* interrupts have just been let in, with every tick that was held up */
};

struct kernel_code {
    const struct code_map *map; /* NULL if its bytes are not to be had */
    const uint8_t *veils;       /* an enum veil for each byte */
};

/*
 * In the map, addresses are as KASLR moved them, rewritten code is a trap, and a per-CPU operand is
 * a thread-local one. NULL only without memory.
 */
const struct kernel_code *kernel_code_of(struct machine *machine,
                                         const struct kernel_function *function,
                                         struct arena *arena);
