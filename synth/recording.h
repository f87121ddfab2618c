/* A recording with its machine and sources: everything needed to get samples out of it. */
#pragma once

#include "base/buffer.h"
#include "base/input_file.h"
#include "symbols/machine.h"
#include "synth/source.h"

struct raw_pt;

/* A recorded event, or one that a source synthesises ("branches:u", "memory"). */
struct sample_event {
    const char *name;
    const struct perf_event *recorded; /* NULL if synthesised */
    struct event_attr attr;            /* as script and inject present it */
};

struct recording {
    struct perf_file *file;
    struct machine *machine;
    const char *snapshot_folder; /* set for a CoreSight snapshot, whose `file` is empty */
    given_code_list given_code;  /* of a bare Intel PT trace */
    struct itrace itrace;
    const struct source_type *own_decoder; /* a library user's; it replaces ours for the trace */
    VEC(struct source *) sources;
    VEC(struct sample_event) events; /* the file's own first, in its order */
    struct warnings warnings;
    struct arena arena;
    unsigned workers;
    struct progress progress;
    bool lists_handovers; /* only the viewer shows them, and they swell a large analysis */
    struct input_file input, vmlinux, kallsyms;
    struct member_set *unpacked; /* of an archive, or NULL */
};

struct recording_options {
    const char *name;            /* for messages, where the path leads to a copy; or NULL */
    const struct raw_pt *raw_pt; /* unless NULL, the path leads to a bare Intel PT trace */
    struct symbol_paths paths;
    unsigned workers; /* 0: one per CPU */
    struct progress progress;
};

/* `path` is perf.data in any form, "-", an archive or a snapshot folder. No source is open yet. */
struct recording *recording_open(const char *path, const struct recording_options *options,
                                 struct error *error);
void recording_close(struct recording *recording);

/* Opens the sources for these options, closing earlier ones. Warns of letters that none honours. */
bool recording_set_itrace(struct recording *recording, const struct itrace *itrace,
                          struct error *error);
/* Runs `work` with the sources of other options, and then puts the present ones back as they are.
 */
bool recording_with_itrace(struct recording *recording, const struct itrace *itrace,
                           bool (*work)(struct recording *recording, void *context,
                                        struct error *error),
                           void *context, struct error *error);
/* For a source's `open`. Copies the name. */
bool recording_add_event(struct recording *recording, const char *name,
                         const struct event_attr *attr, uint16_t *index, struct error *error);

/*
 * Runs about one job in `one_in` of one source, always the same ones, in no order, on
 * `recording->workers` threads. Worker i delivers to sinks[i]. `stage` names the work for the
 * progress callback.
 */
bool recording_scan(struct recording *recording, const struct source *source, unsigned one_in,
                    const char *stage, struct sample_sink *const *sinks, struct error *error);

/* Delivers the samples of all sources, merged by time, on the calling thread, in flat memory. */
bool recording_replay(struct recording *recording, struct sample_sink *sink, struct error *error);

/* A replay with other --itrace options, which leaves the open sources and their events alone. */
bool recording_replay_as(struct recording *recording, const struct itrace *itrace,
                         struct sample_sink *sink, struct error *error);

/* Turns samples into text. Each thread has a state of its own, on which the text must not depend.
 */
struct sample_renderer {
    void *(*create)(struct sample_sink *sink); /* NULL without memory */
    void (*destroy)(void *state);
    /* Appends to `text`, and notes its size after each sample. False without memory. */
    bool (*render)(void *state, const struct sample *samples, size_t count, struct buffer *text,
                   size_t *ends);
    bool (*write)(struct sample_sink *sink, const char *text, size_t size, struct error *error);
};

/*
 * A replay in which each job's thread renders its own samples, and only the text is merged and
 * written. `sink->deliver` is not used, nor is --itrace=s.
 */
bool recording_render(struct recording *recording, struct sample_sink *sink,
                      const struct sample_renderer *renderer, struct error *error);

/* As machine_read_code and machine_arch, but also for a snapshot, which brings its own code. */
size_t recording_read_code(const struct recording *recording, uint32_t pid, uint64_t time,
                           uint64_t address, uint8_t *bytes, size_t size);
enum arch recording_code_arch(const struct recording *recording);

/* False if no sample has a call chain or a stack to unwind. */
bool recording_may_have_callers(const struct recording *recording);
/* Call chain, registers and the like, of a sample that is being delivered. Thread-safe. */
void sample_detail(const struct recording *recording, const struct sample *sample,
                   struct sample_detail *detail);
/* The event of the SAMPLE record behind a sample that is being delivered, or NULL. */
const struct perf_event *sample_recorded_event(const struct recording *recording,
                                               const struct sample *sample);
/* Every field of the SAMPLE record behind a sample that is being delivered; false without one. */
bool sample_parse_record(const struct recording *recording, const struct sample *sample,
                         struct perf_sample *parsed);

/* The timer, or NULL. */
const struct source *recording_ticks(const struct recording *recording);
/* Whether the addresses of some source follow from a trace. */
bool recording_traces_accesses(const struct recording *recording);
/* Whether it holds a trace of the flow of control: Intel PT or CoreSight. */
bool recording_traces_flow(const struct recording *recording);
/* "Intel PT", "Arm SPE", ...; NULL for AUX_NONE. */
const char *aux_kind_name(uint32_t kind);

/* The sample kinds that `script` and `inject` ask of a replay. */
uint32_t recording_listed_kinds(const struct recording *recording);
/* After such a replay: warns of missing binaries, lost samples and undecodable trace. */
void recording_warn_of_losses(struct recording *recording, const struct scan_counts *counts);
