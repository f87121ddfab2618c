/*
 * One gathered line under examination. The stages fill it in this order: its uses, their overlap
 * in time, their names, and then which conflicts are over the same bytes.
 */
#pragma once

#include "c2c/analysis.h"
#include "c2c/scan/gather.h"
#include "naming/namer.h"
#include "synth/refine.h"

/* A row, with what the code and the debug information add to it. */
struct use {
    const struct row *row;
    uint32_t offset, size; /* cut at the line's end; size is 0 if unknown */
    uint32_t actor;        /* index into the examination's */
    bool reads, writes, atomic, straddles;
    const struct code_name *code;
    uint32_t name;   /* index into the examination's */
    uint32_t access; /* index into the finished line's */
    uint64_t on_same_bytes, on_other_bytes;
};

/* A thread's latest ticks on the line, with nobody else's between them. */
struct run {
    uint64_t start_time;
    uint32_t ticks;
    uint32_t offset; /* of its first access */
    bool has_several_offsets;
};

/* A thread that used the line. */
struct actor {
    uint64_t id;
    uint64_t samples;
    uint32_t last_ticks[3]; /* numbers of its latest ticks on the line, newest first; 0 for none */
    uint64_t first_time, last_time;
    struct run run;
    struct byte_set habit;     /* the bytes that it uses more than now and then */
    uint64_t reads_of_written; /* samples that read what some thread writes */
    bool writes;
};

/* The line passing between two uses. */
struct clash {
    uint32_t earlier, later;
    uint32_t weight;
    bool on_same_bytes;
};

/* All counted among the moments, which may be thinned. */
struct overlap {
    uint32_t ticks;
    uint32_t transfers;  /* the line went to another thread on another CPU, and one of them wrote */
    uint32_t hand_overs; /* ... after the other had kept it for long */
    uint32_t bounces;    /* ... or before that, and either back to an earlier user or at once */
    uint32_t prompt;     /* bounces that came at once */
    double prompt_by_chance; /* what that would be if the sides were spread evenly over the run */
    uint32_t after_several_offsets; /* transfers from a run that touched more than one */
    uint32_t snoops, cpu_changes;
    uint32_t bounces_while_running, bounces_while_both_ran;
};

enum standing {
    STANDING_INNOCENT,
    STANDING_FAINT, /* too few samples to tell alone; lines of its kind may tell together */
    STANDING_UNCLEAR,
    STANDING_CONTENDED,
};

struct examination {
    const struct analysis_setup *setup;
    const struct survey *survey;
    const struct gathered *gathered;
    struct refiner *refiner;
    struct namer *namer;

    const struct gathered_line *line;
    struct counts counts;
    uint64_t cost;
    VEC(struct use) uses; /* one for each row, by address */
    struct table actors;
    VEC(struct clash) clashes;
    struct overlap overlap;
    VEC(struct data_name) names;
    uint64_t on_same_bytes, on_other_bytes;
};

/* uses.c */
bool examine_uses(struct examination *exam, const struct gathered_line *line, struct error *error);
bool examine_names(struct examination *exam, struct error *error);
void examination_free(struct examination *exam);
const struct chain *chain_of_use(const struct examination *exam, const struct use *use);

/* overlap.c */
bool examine_overlap(struct examination *exam, enum standing *standing, struct error *error);

/* turns.c: lowers the standing of a line that a timer saw used in turns. */
enum standing standing_of_turns(struct examination *exam, enum standing standing);

/* bytes.c */
bool examine_bytes(struct examination *exam, struct error *error);
enum verdict verdict_from_weights(double on_same_bytes, double on_other_bytes, uint64_t conflicts);

static inline struct actor *actor_of_use(const struct examination *exam, const struct use *use)
{
    return table_at(&exam->actors, use->actor);
}

static inline const struct data_name *name_of_use(const struct examination *exam,
                                                  const struct use *use)
{
    return &exam->names.items[use->name];
}

static inline bool is_updated_by_atomics(const struct examination *exam)
{
    return exam->counts.of[COUNT_LOCKED] > exam->counts.of[COUNT_STORES] / 2;
}

static inline void byte_set_add(struct byte_set *set, uint32_t offset, uint32_t size)
{
    for (uint32_t at = offset; at < offset + max_u64(size, 1); at++)
        set->words[at / 64] |= BIT(at % 64);
}
