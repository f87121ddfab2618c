/* The instructions of executed ranges, decoded once. One for each worker. */
#pragma once

#include "decoder/address_tracker.h"
#include "synth/flow/flow.h"

enum {
    RECENT_LISTINGS = 1 << 15,
    LISTED_AT_ONCE = 32, /* instructions that may run without a look at the room that is left */
};

/* What every run of an access has in common. */
struct access_traits {
    uint16_t size, flags; /* enum sample_flag */
    uint8_t length;       /* of the instruction */
    bool is_in_frame;
    bool is_certain; /* whatever the registers hold */
};

struct access_traits access_traits_of(const struct insn *insn, unsigned index,
                                      enum access_place place, bool in_kernel);

struct listed_insn {
    uint64_t ip;
    bool
        starts_part; /* of at most LISTED_AT_ONCE instructions, none of them after an unknown one */
    uint8_t explicit_accesses; /* a bit for each */
    struct access_traits traits[INSN_MAX_ACCESSES];
    struct tracked_insn tracked; /* of length 0 if the bytes are not the trace's instruction */
};

/* Leaves out what changes no register and touches no memory. */
struct listing {
    uint64_t start;
    const uint8_t *code;
    uint32_t size, count, pid;
    struct listed_insn insns[];
};

struct listings {
    struct machine *machine;
    enum arch arch;
    struct table frames; /* by function */
    struct arena arena;
    size_t bytes;
    const struct listing *recent[RECENT_LISTINGS];
};

void listings_init(struct listings *listings, struct machine *machine, enum arch arch);
void listings_clear(struct listings *listings);
/* Valid until the next call. NULL without memory. */
const struct listing *listings_get(struct listings *listings, const struct flow_context *who,
                                   const struct flow_range *range);
