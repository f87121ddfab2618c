/*
 * The inside of the source. A job (run.c) turns the decoder's events into steps and holds them
 * until it knows their times; follow.c then tells the flow, and code.c reads code for both.
 */
#pragma once

#include "decoder/etm/decoder.h"
#include "synth/etm/trace.h"
#include "synth/flow/flow.h"

enum {
    ETM_HELD_STEPS = 8192,
    ETM_CODE_PAGES = 128,
    ETM_CODE_PAGE = 1024,
};

struct etm_source {
    struct source source;
    struct etm_trace trace;
    struct flow_plan plan;
    bool uses_timestamps; /* else times are estimated from the records around each piece */
    bool has_time;
    size_t *pieces_by_place; /* indexes, in the order of the file */
};

/* How the decoder saw code. */
struct etm_view {
    uint64_t time;
    unsigned spaces; /* enum etm_space */
};

/* An event, with who ran it and when. */
struct etm_step {
    struct etm_event event;
    struct flow_context context;
    struct etm_view view;
    uint64_t weight; /* roughly the instructions since the last timestamp */
};

struct etm_code_page {
    uint64_t address, first_time, last_time;
    uint32_t pid;
    bool is_filled;
    uint8_t bytes[ETM_CODE_PAGE];
};

struct etm_code {
    const struct etm_trace *trace;
    uint64_t closing_time; /* of the fragment being decoded */
    struct etm_code_page pages[ETM_CODE_PAGES];
};

void etm_code_reset(struct etm_code *code, const struct etm_trace *trace);
/* Copies up to `size` bytes, as `who` saw them, and returns how many. */
size_t etm_code_read(struct etm_code *code, const struct flow_context *who, struct etm_view view,
                     uint64_t address, uint8_t *bytes, size_t size);

/* A branch's target is the start of what comes next, so one step always waits. */
struct etm_follower {
    struct flow *flow;
    struct etm_code *code;
    struct etm_step last;   /* a range, or an exception */
    uint16_t last_branch;   /* enum branch_flag, if `last` leaves by a branch */
    bool is_waiting;        /* `last` has yet to be told; without it, tracing is off */
    bool is_in_system_call; /* so that the next return from an exception is one from that */
    bool has_seen_flow;
    bool is_in_gap; /* one gap has many symptoms, and only the first is reported */
};

void etm_follow(struct etm_follower *follower, const struct etm_step *step);
/* The trace ends here, perhaps because the rest did not fit. */
void etm_follow_end(struct etm_follower *follower, bool is_truncated);

void *etm_worker_create(const struct source *source, struct error *error);
void etm_worker_destroy(void *worker);
bool etm_run_job(const struct source *source, void *worker, size_t job, struct sample_sink *sink,
                 struct error *error);

/* Sets `pieces_by_place`. False without memory. */
bool etm_dump_prepare(struct etm_source *etm);
/* Without a buffer, lists the whole trace: a snapshot has none. */
void etm_dump_trace(const struct source *source, const struct aux_buffer *buffer,
                    const uint8_t *bytes, struct buffer *out);
