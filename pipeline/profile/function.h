/* Which function an address lies in, by symbols and unwind tables alone: DWARF is not opened. */
#pragma once

#include "naming/namer.h"
#include "synth/code_reader.h"
#include "synth/recording.h"

/* The same in every process that has the function. */
struct function_id {
    uint64_t origin, start;
};

struct function_extent {
    enum {
        EXTENT_FUNCTION,
        EXTENT_BLOCK,   /* an aligned piece of code whose functions nothing delimits */
        EXTENT_MISSING, /* all of a binary that was not found, by offsets in its file */
        EXTENT_UNKNOWN, /* all other code that is not to be had, whose addresses have no bound */
    } kind;
    struct function_id key;
    uint64_t size;
    uint64_t bias;      /* a run-time address less this is the function's own, as `key.start` is */
    const char *symbol; /* mangled; or NULL */
};

struct function_extent function_at(const struct recording *recording,
                                   const struct code_place *place);

struct function_name {
    const char *name;   /* "flush", "server+0x1a400" or "libc.so.6+?" for a missing binary */
    const char *binary; /* the file name, or NULL */
};

/* False without memory. The strings live with the namer and the arena. */
bool function_name_at(const struct recording *recording, struct namer *namer, struct arena *arena,
                      const struct code_place *place, struct function_name *name);

/* The earlier in time, so that an example does not depend on the order of the jobs. */
static inline bool place_precedes(const struct code_place *a, const struct code_place *b)
{
    return a->time != b->time ? a->time < b->time
           : a->pid != b->pid ? a->pid < b->pid
                              : a->ip < b->ip;
}
