/*
 * From evidence to verdicts. It asks two questions of a line: do threads mix on it in time
 * (mixing.c), and which of their conflicts would another layout remove (bytes.c)? All that it
 * learns adds up, so lines with too few samples are judged together (verdict.c).
 */
#pragma once

#include "c2c/analysis.h"
#include "c2c/evidence/gathered.h"

/* What the whole recording says about how to read one line. */
struct backdrop {
    uint64_t first_time, last_time, cost;
    uint64_t blur_ns; /* threads may be sampled in step, so that shorter lags never occur */
    uint64_t slow_blur_ns, slow_sweep_ns; /* the same at a slow rate, and for how long */
    bool is_blur_certain; /* else it is a mean over the recording, and may be longer anywhere */
    bool shows_transfers; /* the hardware reported one somewhere */
    bool sees_transfers;  /* it would report every one that a sampled load made */
    bool samples_stores;
    bool counts_accesses; /* every one is a sample, and all cost the same */
};

/* Bytes that cannot be parted: those of one access, or of the whole lock that it touches. */
struct line_unit {
    uint16_t start, end;
};

/* A row, with what the code and the debug information add to it. */
struct use {
    const struct row *row;
    uint32_t actor;        /* index into the scene's */
    uint16_t offset, size; /* cut at the line's end; size is 0 if unknown */
    struct line_unit unit;
    struct line_unit onward; /* what the code of a read goes on to write; or empty */
    bool reads, writes, atomic, straddles;
    enum transfer transfer;
    bool stalls;      /* its samples show the core waiting for the line, not just passing by */
    uint32_t contact; /* set by scene_list_contacts() */
    double conflicts;
    /* The model leaves these alone. */
    const struct code_name *code;
    uint32_t name, access;
    uint8_t party;
};

/* A thread that used the line. */
struct actor {
    uint64_t id, samples;
    uint64_t started, ended; /* of its life; 0 if not known */
    uint64_t first_time, last_time;
    uint32_t first_run, last_run, latest_run; /* counted from 1 */
    struct byte_set read;
};

/* Moments of one thread with nobody else's between them. */
struct stint {
    uint32_t first, last, after_write; /* `after_write` is 0 without a write */
    uint32_t actor, ticks;
};

/* The moments between which the line changes hands. */
struct crossing {
    uint32_t from, to;
};

/* Two uses on either side of the line's changing hands. The clashes of one change weigh 1. */
struct clash {
    uint32_t earlier, later;
    float weight;
};

/* One line. Fill the first five, in which a moment's `row` is an index of a use. */
struct scene {
    VEC(struct use) uses;
    VEC(struct moment) moments;
    struct table actors;
    bool rivals_would_show; /* nobody who can write the line escaped the recording */
    bool is_recycled;       /* threads map and unmap it, so it may be a new line for each */

    bool is_shuffled; /* the moments' times are made up */
    VEC(struct stint) stints;
    VEC(struct crossing) conflicts;
    VEC(struct clash) clashes;
};

enum {
    FINEST_LAG_SHIFT = 14,
    LAG_SCALES = 12, /* from 16 microseconds, doubling */
};

/* How threads took a line, or several, from each other. */
struct exchange {
    uint64_t lines, cost, stalled_cost, samples, snoops;
    uint64_t stake;    /* the most of `cost` that moves of the line could explain */
    uint64_t turns;    /* changes of hands between two long stints */
    uint64_t switches; /* all others */
    uint64_t returns;  /* switches to a thread that had had the line before */
    uint64_t conflicts, atomic_conflicts;
    uint64_t slow_samples, first_slow, last_slow; /* of ticks at the slow rate, and their times */
    bool is_recycled;
    /* The switches within each lag, and how many threads that ignore each other would make. */
    float meetings[LAG_SCALES], by_chance[LAG_SCALES];
};

/* The reads, or the writes, of one unit. Each conflict has two ends. */
struct contact {
    struct line_unit unit;
    bool writes;
    double ends, on_same_bytes, on_the_way; /* the last: the read would go on to the write */
    /* Of its samples at which the line had changed hands, and those at which the unit had too. */
    double line_moves, own_moves;
    /* Set by contacts_split(). */
    double stays; /* the part of its other ends that would bounce in any layout */
    bool is_shared;
};

typedef VEC(struct contact) contact_list;

enum standing {
    STANDING_INNOCENT,
    STANDING_SCATTERED, /* too few samples on each line to tell, as any shared buffer has */
    STANDING_UNDECIDED, /* a fight, or turns that are too short to see */
    STANDING_CONTENDED,
};

/* Rulings add up too, for a finding of many lines. */
struct ruling {
    uint64_t cost, samples;
    double removable_cost, staying_cost; /* the rest of `cost` is unclear */
    double notable_cost;                 /* worth removing, however small a part of `cost` it is */
    uint64_t conflicts, snoops;
    uint64_t resolution_ns; /* turns shorter than this would look the same; 0 with snoops */
};

static inline bool units_overlap(struct line_unit a, struct line_unit b)
{
    return a.start < b.end && b.start < a.end;
}

static inline struct actor *actor_of_use(const struct scene *scene, const struct use *use)
{
    return table_at(&scene->actors, use->actor);
}

/* Whether the actor `earlier` had ended before `later` started. Then they never were rivals. */
static inline bool is_successor(const struct scene *scene, uint32_t earlier, uint32_t later)
{
    const struct actor *a = table_at(&scene->actors, earlier), *b = table_at(&scene->actors, later);
    return a->ended && a->ended < b->started;
}

static inline const struct use *use_of_moment(const struct scene *scene, size_t index)
{
    return &scene->uses.items[scene->moments.items[index].row];
}

/* A goroutine that goes on in another thread takes its data along, as a thread does to a CPU. */
static inline bool is_one_goroutine(uint32_t tag, uint32_t other)
{
    return tag && tag == other;
}

static inline uint32_t cpu_of_moment(const struct scene *scene, size_t index)
{
    return use_of_moment(scene, index)->row->key.first_cpu + scene->moments.items[index].cpu;
}

/* mixing.c. Finds the conflicts; `exchange->lines` stays 0 for a line that is innocent by itself.
 */
bool scene_follow(struct scene *scene, const struct backdrop *backdrop, struct exchange *exchange);
void scene_free(struct scene *scene);

/* bytes.c. With the units known, turns the conflicts into clashes. */
bool scene_pair(struct scene *scene);
/* Adds the clashes to `contacts` if `adds`, and in any case links each use to its contact. */
bool scene_list_contacts(struct scene *scene, contact_list *contacts, bool adds);
/* Gives the verdict on conflicts that cost `share`, and the part of them that no layout removes. */
enum verdict contacts_split(contact_list *contacts, double share, double *staying);
double clash_staying(const struct scene *scene, const contact_list *contacts,
                     const struct clash *clash);

/* verdict.c */
void exchange_add_slow(struct exchange *sum, uint64_t samples, uint64_t first, uint64_t last);
void exchange_add(struct exchange *sum, const struct exchange *more);
bool exchange_stands_alone(const struct exchange *exchange);
enum standing model_rule(const struct backdrop *backdrop, const struct exchange *exchange,
                         contact_list *contacts, struct ruling *ruling);
void ruling_add(struct ruling *sum, const struct ruling *more);
enum verdict ruling_verdict(const struct ruling *ruling);
enum confidence ruling_confidence(const struct ruling *ruling);
bool ruling_is_above_floor(const struct ruling *ruling, double share);
