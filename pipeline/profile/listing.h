/* One function's instructions, with their names and costs. */
#pragma once

#include "pipeline/profile/profile.h"

/* The findings' accesses at one place in the code. */
struct contention {
    const struct access *access; /* the costliest, or NULL */
    uint64_t cost;               /* of all */
};

static inline void contention_add(struct contention *sum, const struct access *access)
{
    sum->cost = add_saturating(sum->cost, access->cost);
    if (!sum->access || access->cost > sum->access->cost)
        sum->access = access;
}

struct shown_insn {
    uint64_t ip;
    const char *text; /* with addresses as symbols */
    const struct code_name *code;
    struct code_cost cost;
    uint64_t target; /* of a direct branch, or 0 */
    uint32_t access_size;
    bool has_access, only_writes;
    struct contention contention;
    const char *field; /* see listing_field */
};

struct function_listing {
    struct code_place place;
    struct function_extent extent;
    struct function_name name;
    struct code_cost cost;
    bool has_decoder;
    bool has_code; /* else it lists only the addresses that were sampled */
    VEC(struct shown_insn) insns;
    struct arena arena;
};

/* `profile` may be NULL. Fails only without memory; free it then too. */
bool listing_make(const struct profile_scope *scope, const struct analysis *analysis,
                  const struct profile *profile, const struct code_place *place,
                  struct function_listing *listing);
void listing_free(struct function_listing *listing);

/* The instruction that holds `ip`, or else the last before it. 0 in an empty listing. */
size_t listing_index(const struct function_listing *listing, uint64_t ip);
/* What the instruction touches, or "". Worked out on demand, since it follows registers back. */
const char *listing_field(struct function_listing *listing, struct namer *namer, size_t index);
