/* The instructions that ran just before a tick and are sure to run just after it. */
#pragma once

#include "decoder/code_map.h"
#include "synth/code_cache.h"

enum {
    MAX_BEFORE = 20,
    MAX_AFTER = 12,
    PATH_CAPACITY = MAX_BEFORE + MAX_AFTER,
    PATH_TICK = MAX_BEFORE, /* where in a path the interrupted instruction is */
};

struct path_insn {
    uint64_t ip;
    struct insn insn;
};

enum {
    REMEMBERED_INSNS = 512,
};

/* The paths of neighbouring ticks overlap, so each instruction is kept for a while. */
struct path_code {
    struct code_region region;
    uint64_t identity; /* equal where an address holds the same code */
    struct remembered_insn {
        uint64_t identity;
        struct path_insn item;
    } remembered[REMEMBERED_INSNS];
};

static inline void path_code_identify(struct path_code *code, const struct code_key *key)
{
    code->identity = hash_combine(key->origin, key->start) | 1;
}

/* The path is items[first] up to items[end]. */
struct insn_path {
    struct path_insn items[PATH_CAPACITY];
    size_t first, end;
    bool starts_a_case; /* of a switch, whose table was not found and may also lead into the path's
                           middle */
};

bool path_decode(struct path_code *code, uint64_t ip, struct path_insn *item);
/* From `ip` up to the first branch that could go either way; nothing before it. */
void path_start(struct insn_path *path, struct path_code *code, uint64_t ip);
/* Replaces what comes before the tick by `previous` and whatever alone can lead to that. */
void path_arrive_from(struct insn_path *path, struct path_code *code, uint64_t previous,
                      size_t most);

/*
 * Shares the tick out among the instructions that may have held the core up: weights[i] is for
 * items[i], and all are 0 if none of the accesses did. `is_private` has a bit for each instruction
 * that touches nothing but the stack frame.
 */
void path_blame(const struct insn_path *path, enum arch arch, uint64_t is_private,
                uint8_t *weights);
/* The access that the core must have just finished if it came this way, or 0. */
size_t path_last_retired_access(const struct insn_path *path);
