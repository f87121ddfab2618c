/*
 * The objects that were found in one process, period by period. Memory is read a little after the
 * samples that point to it, so a period holds only for its own samples, and a collection ends it.
 */
#pragma once

#include "collect/capture/runtimes/name_log.h"

/* How much an address says. The better ones are looked at first. */
enum clue_source {
    CLUE_ACCESS,   /* a sampled data address */
    CLUE_REGISTER, /* which may lead into an object */
    CLUE_START,    /* the start of an object, or nothing */
};

struct clue {
    uint64_t address;
    enum clue_source source;
    uint32_t repeats; /* in its round */
};

/* What the samples since the last look give. */
struct round {
    uint64_t first_time, last_time;
    VEC(struct clue) clues;
    VEC(uint64_t) ips;     /* in generated code; callers too */
    VEC(uint64_t) hot_ips; /* that were sampled before */
};

struct found_object {
    uint64_t start, size;
    uint64_t kind;
    uint64_t type; /* a hash of the kind's name */
};

/* A field that holds an address, and the type that it must find there. */
struct found_holder {
    uint64_t target, type;
    uint32_t kind, field;
    uint64_t rank; /* of several, the lowest is kept */
};

struct object_census {
    uint32_t pid;
    struct name_log *log;
    uint64_t from, until;
    struct table objects, earlier_objects, holders;
    VEC(struct found_object) new_objects; /* of this round, as are the next */
    VEC(struct found_holder) new_holders;
};

void census_init(struct object_census *census, uint32_t pid, struct name_log *log);
void census_free(struct object_census *census);

/* Returns whether a new period begins. `has_moved`: there was a collection since the last round. */
bool census_begin_round(struct object_census *census, const struct round *round, bool has_moved);
void census_add(struct object_census *census, struct found_object object);
void census_add_holder(struct object_census *census, struct found_holder holder);
/* Where objects `may_have_moved` since the samples, one counts only if it is found twice. */
void census_end_round(struct object_census *census, bool may_have_moved);
void census_end_period(struct object_census *census);
