/* The inside of the PT source, shared by the files of this folder. */
#pragma once

#include "synth/flow/flow.h"
#include "synth/pebs_source.h"
#include "synth/pt/streams.h"

/* perf's numbers for its synthesised events, and one of ours. */
enum pt_synth_event {
    SYNTH_PTWRITE,
    SYNTH_MWAIT,
    SYNTH_PWRE,
    SYNTH_EXSTOP,
    SYNTH_PWRX,
    SYNTH_CBR,
    SYNTH_PSB,
    SYNTH_EVENT,
    SYNTH_INTERRUPT_FLAG,
    SYNTH_TRANSACTION,
    SYNTH_COUNT,
};

/* From `time` on, a PEBS counter of one CPU or thread counts for `event`. */
struct pt_counter_use {
    uint32_t owner, counter;
    uint64_t time;
    uint16_t event;
};

struct pt_pebs {
    bool is_recorded, has_memory;
    uint16_t first_event;
    struct x86_model cpu;
    VEC(struct pt_counter_use) uses; /* by owner, counter and time */
};

struct pt_job {
    size_t first_piece, end_piece;
    const struct time_stretch *stretch; /* NULL if the whole trace is followed */
};

/* G and L: what the trace knew at the time of each recorded sample. */
struct pt_annotations {
    struct table by_sample;
    struct arena arena;
};

struct pt_source {
    struct source source;
    struct recording *recording;
    struct pt_setup setup;
    struct pt_streams streams;
    struct flow_plan plan;
    bool shows_time;
    bool spreads_time;     /* M alone: place accesses between the timing packets around them */
    uint32_t synth_events; /* a bit for each that is wanted */
    uint16_t synth_indexes[SYNTH_COUNT];
    struct pt_pebs pebs;
    VEC(struct pt_job) jobs;
    uint64_t skipped_losses; /* where jobs are for stretches, they count none themselves */
    struct pt_annotations annotations;
};

struct pt_worker {
    struct ipt_listener listener;
    const struct pt_source *source;
    struct ipt_blocks *blocks;
    struct ipt_walker *walker;
    const struct ipt_position *at;
    struct flow *flow;
    struct flow_context *now;
    struct sample_sink *sink;
    VEC(uint8_t) bytes;
    struct buffer raw;

    const struct pt_extent *extent;
    uint64_t time;             /* by the trace, even where samples do not show it */
    uint64_t earliest, latest; /* what the piece's neighbours leave for it */
    uint64_t task_until;       /* the next switch on this CPU */
    uint32_t spread_offset;    /* the packet that time was last spread to */
    uint8_t core_ratio;        /* as last reported */
    bool out_of_memory;
    /* Called before time moves on to `time`, and at the end of a run. May be NULL. */
    void (*before_time)(struct pt_worker *worker, uint64_t time);
    void *context;
};

/* job.c. The plan is the source's own, or one for a pass of the source's making. */
struct pt_worker *pt_worker_create(const struct pt_source *source, const struct flow_plan *plan,
                                   struct error *error);
void pt_worker_destroy(struct pt_worker *worker);
bool pt_worker_run(struct pt_worker *worker, struct pt_job job, struct sample_sink *sink,
                   struct error *error);
/* Moves time on to a TSC that the trace holds outside its timing packets. */
void pt_worker_reach_tsc(struct pt_worker *worker, uint64_t tsc);

/* events.c: x, w, p and I. */
bool pt_events_plan(struct pt_source *source, struct error *error);
void pt_events_emit(struct pt_worker *worker, const struct ipt_event *event);
void pt_events_transaction(struct pt_worker *worker, uint64_t ip, uint64_t to, uint16_t flags);

/* pebs.c: o, and its part of M. */
bool pt_pebs_plan(struct pt_source *source, struct error *error);
void pt_pebs_emit(struct pt_worker *worker, const struct ipt_event *event);

/* annotations.c: G and L. */
bool pt_annotations_build(struct pt_source *source, struct error *error);
void pt_annotations_free(struct pt_source *source);
void pt_annotations_add(const struct source *source, const struct sample *sample,
                        struct sample_detail *detail);

/* log.c: d. */
bool pt_log_write(const struct pt_source *source, struct error *error);
