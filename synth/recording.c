#include "synth/recording.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/files.h"
#include "base/letter_case.h"
#include "base/limits.h"
#include "base/pool.h"
#include "base/text.h"
#include "symbols/archive/archive.h"
#include "synth/pt/raw.h"
#include "synth/sources.h"

/* Sets `snapshot_folder` if `path` is a snapshot's folder or its snapshot.ini. */
static bool find_snapshot(struct recording *recording, const char *path, struct error *error)
{
    static const char ini[] = "snapshot.ini";
    const char *folder = path, *name = text_base_name(path);
    if (strcasecmp(name, ini) == 0)
        folder =
            name == path ? "." : arena_strndup(&recording->arena, path, (size_t)(name - path) - 1);
    char *file = folder ? arena_printf(&recording->arena, "%s/%s", folder, ini) : NULL;
    if (!file)
        return FAIL_MEMORY(error);
    path_match_case(file, strlen(folder) + 1);
    if (!*path || access(file, F_OK) != 0)
        return true;
    recording->snapshot_folder = arena_strdup(&recording->arena, folder);
    return recording->snapshot_folder || FAIL_MEMORY(error);
}

static bool open_file(struct recording *recording, const char *path,
                      const struct recording_options *options, struct error *error)
{
    const char *name = options->name ? options->name : recording->input.name;
    struct member_set **members = &recording->unpacked;
    const struct progress *progress = &recording->progress;
    struct warnings *warnings = &recording->warnings;
    if (!options->raw_pt && !find_snapshot(recording, path, error))
        return false;
    if (options->raw_pt)
        recording->file = raw_pt_open(path, name, options->raw_pt, &recording->arena,
                                      &recording->given_code, error);
    else if (recording->snapshot_folder)
        recording->file = perf_file_empty(name, ARCH_UNKNOWN, error);
    else if (is_packed_file(path))
        recording->file = open_packed_recording(path, name, members, progress, warnings, error);
    else if (unpack_symbols_beside(path, members, progress, warnings, error))
        recording->file = perf_file_open_as(path, name, progress, warnings, error);
    return recording->file;
}

/* Leads `*path`, if it is set, to a file that can be read again and again. */
static bool take_input(struct recording *recording, struct input_file *input, const char **path,
                       struct input_kind kind, struct error *error)
{
    if (*path && !input_file_open(input, *path, kind, &recording->progress, error))
        return false;
    *path = input->path;
    return true;
}

static bool list_recorded_events(struct recording *recording, struct error *error)
{
    VEC_EACH (event, &recording->file->events)
        if (!VEC_PUSH(&recording->events, (struct sample_event){event->name, event, event->attr}))
            return FAIL_MEMORY(error);
    return true;
}

static bool load(struct recording *recording, const char *path,
                 const struct recording_options *options, struct error *error)
{
    const struct input_kind samples = {LIMIT_UNPACKED_BYTES,
                                       options->raw_pt ? NULL : may_hold_recording};
    const struct input_kind symbols = {.most_bytes = LIMIT_PIPED_SYMBOL_BYTES};
    struct symbol_paths paths = options->paths;
    if (!take_input(recording, &recording->input, &path, samples, error) ||
        !take_input(recording, &recording->vmlinux, &paths.vmlinux, symbols, error) ||
        !take_input(recording, &recording->kallsyms, &paths.kallsyms, symbols, error) ||
        !open_file(recording, path, options, error) || !list_recorded_events(recording, error))
        return false;
    if (recording->unpacked && recording->unpacked->is_tar)
        paths.unpacked = recording->unpacked;
    if (options->raw_pt)
        paths.given_code = &recording->given_code;
    recording->machine = machine_create(recording->file, &paths, &recording->warnings, error);
    return recording->machine;
}

struct recording *recording_open(const char *path, const struct recording_options *options,
                                 struct error *error)
{
    static const struct recording_options defaults;
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording) {
        error_set_memory(error);
        return NULL;
    }
    options = options ? options : &defaults;
    recording->warnings = WARNINGS_EMPTY;
    recording->progress = options->progress;
    recording->workers = options->workers ? (unsigned)min_u64(options->workers, LIMIT_WORKERS)
                                          : pool_default_workers();
    if (load(recording, path, options, error))
        return recording;
    recording_close(recording);
    return NULL;
}

static void close_sources(struct recording *recording)
{
    while (recording->sources.count) {
        struct source *source = recording->sources.items[--recording->sources.count];
        source->type->close(source);
    }
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    close_sources(recording);
    if (recording->machine)
        machine_destroy(recording->machine);
    perf_file_close(recording->file);
    given_code_free(&recording->given_code);
    VEC_FREE(&recording->sources);
    VEC_FREE(&recording->events);
    warnings_free(&recording->warnings);
    arena_free(&recording->arena);
    input_file_close(&recording->input);
    input_file_close(&recording->vmlinux);
    input_file_close(&recording->kallsyms);
    members_destroy(recording->unpacked);
    free(recording);
}

bool recording_traces_flow(const struct recording *recording)
{
    uint32_t kind = recording->file->aux_kind;
    return kind == AUX_INTEL_PT || kind == AUX_CORESIGHT || recording->snapshot_folder;
}

const char *aux_kind_name(uint32_t kind)
{
    static const char *const names[] = {NULL,      "Intel PT",          "Intel BTS",    "CoreSight",
                                        "Arm SPE", "s390 CPU sampling", "HiSilicon PTT"};
    return kind < COUNT_OF(names) ? names[kind] : "unknown";
}

static void warn_of_no_decoder(struct recording *recording)
{
    const struct perf_file *file = recording->file;
    uint32_t kind = recording->snapshot_folder ? AUX_CORESIGHT : file->aux_kind;
    const char *library = kind == AUX_INTEL_PT    ? "libipt"
                          : kind == AUX_CORESIGHT ? "OpenCSD"
                                                  : NULL;
    bool is_built_in = kind == AUX_ARM_SPE;
#ifdef HAVE_LIBIPT
    is_built_in |= kind == AUX_INTEL_PT;
#endif
#ifdef HAVE_OPENCSD
    is_built_in |= kind == AUX_CORESIGHT;
#endif
    if (is_built_in) /* the decoder has declined it, and said why */
        return;
    if (library)
        warnings_add(&recording->warnings,
                     "The %s trace is left out: this auxc2c was built without %s. Install that "
                     "and build again.",
                     aux_kind_name(kind), library);
    else
        warnings_add(&recording->warnings,
                     "The trace is left out: auxc2c has no decoder for its kind (%u, %s).", kind,
                     kind ? aux_kind_name(kind) : "not stated");
}

static void warn_of_idle_letters(struct recording *recording, const struct source *trace)
{
    char idle[sizeof ITRACE_LETTERS] = "";
    size_t count = 0;
    for (const char *letter = ITRACE_LETTERS; *letter; letter++) {
        bool honoured = false;
        VEC_EACH (source, &recording->sources)
            honoured |= (*source)->letters && strchr((*source)->letters, *letter);
        if (itrace_has(&recording->itrace, *letter) && !honoured)
            idle[count++] = *letter;
    }
    if (count)
        warnings_add(&recording->warnings,
                     "--itrace: this trace (%s) cannot supply '%s'; it takes the letters %s.",
                     trace->name, idle, trace->letters);
}

static void warn_of_unmet_wishes(struct recording *recording)
{
    const struct perf_file *file = recording->file;
    const struct source *trace = NULL;
    if (!recording->itrace.letters)
        return;
    bool infers_accesses = false;
    VEC_EACH (source, &recording->sources) {
        if ((*source)->letters)
            trace = *source;
        infers_accesses |= (*source)->sampling.tick_ns && itrace_has(&recording->itrace, 'M');
    }
    if (!trace && (file->aux_buffers.count || file->aux_kind || recording->snapshot_folder))
        warn_of_no_decoder(recording);
    else if (!trace && recording->itrace.is_explicit && !infers_accesses)
        warnings_add(&recording->warnings, "--itrace has no effect: the recording holds no trace.");
    else if (trace && recording->itrace.is_explicit)
        warn_of_idle_letters(recording, trace);
}

static bool open_source(struct recording *recording, const struct source_type *type,
                        struct error *error)
{
    struct source *source = NULL;
    if (!VEC_RESERVE(&recording->sources, recording->sources.count + 1))
        return FAIL_MEMORY(error);
    if (!type->open(recording, &source, error))
        return false;
    if (source && source->letters && recording->own_decoder && type != recording->own_decoder)
        type->close(source);
    else if (source)
        recording->sources.items[recording->sources.count++] = source;
    return true;
}

bool recording_set_itrace(struct recording *recording, const struct itrace *itrace,
                          struct error *error)
{
    close_sources(recording);
    recording->events.count = recording->file->events.count;
    recording->itrace = *itrace;
    bool ok = !recording->own_decoder || open_source(recording, recording->own_decoder, error);
    for (const struct source_type *const *type = all_source_types; ok && *type; type++)
        ok = open_source(recording, *type, error);
    if (!ok) {
        close_sources(recording);
        return false;
    }
    warn_of_unmet_wishes(recording);
    return true;
}

static bool replay_to(struct recording *recording, void *sink, struct error *error)
{
    return recording_replay(recording, sink, error);
}

bool recording_replay_as(struct recording *recording, const struct itrace *itrace,
                         struct sample_sink *sink, struct error *error)
{
    return recording_with_itrace(recording, itrace, replay_to, sink, error);
}

bool recording_add_event(struct recording *recording, const char *name,
                         const struct event_attr *attr, uint16_t *index, struct error *error)
{
    if (recording->events.count >= LIMIT_EVENTS)
        return FAIL(error, ERROR_LIMIT, "%s: more than %u events; record fewer",
                    recording->file->path, LIMIT_EVENTS);
    struct sample_event event = {arena_strdup(&recording->arena, name), NULL, *attr};
    *index = (uint16_t)recording->events.count;
    return (event.name && VEC_PUSH(&recording->events, event)) || FAIL_MEMORY(error);
}

bool recording_with_itrace(struct recording *recording, const struct itrace *itrace,
                           bool (*work)(struct recording *recording, void *context,
                                        struct error *error),
                           void *context, struct error *error)
{
    const struct recording before = *recording;
    memset(&recording->sources, 0, sizeof recording->sources);
    memset(&recording->events, 0, sizeof recording->events);
    bool ok = list_recorded_events(recording, error) &&
              recording_set_itrace(recording, itrace, error) && work(recording, context, error);
    close_sources(recording);
    VEC_FREE(&recording->sources);
    VEC_FREE(&recording->events);
    recording->sources = before.sources;
    recording->events = before.events;
    recording->itrace = before.itrace;
    return ok;
}

size_t recording_read_code(const struct recording *recording, uint32_t pid, uint64_t time,
                           uint64_t address, uint8_t *bytes, size_t size)
{
    VEC_EACH (source, &recording->sources)
        if (recording->snapshot_folder && (*source)->type->read_snapshot)
            return (*source)->type->read_snapshot(*source, address, bytes, size);
    return machine_read_code(recording->machine, pid, time, address, bytes, size);
}

enum arch recording_code_arch(const struct recording *recording)
{
    VEC_EACH (source, &recording->sources)
        if (recording->snapshot_folder && (*source)->type->read_snapshot)
            return (*source)->snapshot_arch;
    return machine_arch(recording->machine);
}

bool recording_may_have_callers(const struct recording *recording)
{
    VEC_EACH (event, &recording->events)
        if (event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER))
            return true;
    return itrace_has(&recording->itrace, 'g') || itrace_has(&recording->itrace, 'G');
}

static struct perf_record record_of(const struct sample *sample)
{
    return (struct perf_record){sample->record, load_u32(sample->record),
                                load_u16(sample->record + 4), load_u16(sample->record + 6)};
}

const struct perf_event *sample_recorded_event(const struct recording *recording,
                                               const struct sample *sample)
{
    if (!sample->record)
        return NULL;
    struct perf_record record = record_of(sample);
    return perf_sample_event(recording->file, &record);
}

bool sample_parse_record(const struct recording *recording, const struct sample *sample,
                         struct perf_sample *parsed)
{
    if (!sample->record)
        return false;
    struct perf_record record = record_of(sample);
    const struct perf_event *event = perf_sample_event(recording->file, &record);
    return event && perf_sample_parse(event, &record, parsed);
}

void sample_detail(const struct recording *recording, const struct sample *sample,
                   struct sample_detail *detail)
{
    struct perf_sample parsed;
    static const struct sample_detail none;
    const struct sample_detail *given = sample->detail ? sample->detail : &none;
    *detail = *given;
    if (sample->detail || !sample_parse_record(recording, sample, &parsed))
        return;
    detail->callchain = parsed.callchain;
    detail->branches = parsed.branches;
    /* The stack bytes begin at the user registers' stack pointer. */
    detail->registers =
        parsed.user_registers.mask ? parsed.user_registers : parsed.interrupt_registers;
    detail->user_stack = parsed.user_stack;
    detail->raw = parsed.raw;
    detail->cgroup = parsed.cgroup;
    VEC_EACH (source, &recording->sources)
        if ((*source)->type->add_detail)
            (*source)->type->add_detail(*source, sample, detail);
}

const struct source *recording_ticks(const struct recording *recording)
{
    for (size_t i = 0; i < recording->sources.count; i++)
        if (recording->sources.items[i]->sampling.trigger == TRIGGER_TIME)
            return recording->sources.items[i];
    return NULL;
}

bool recording_traces_accesses(const struct recording *recording)
{
    VEC_EACH (source, &recording->sources)
        if ((*source)->yields_memory && (*source)->sampling.trigger == TRIGGER_TRACE)
            return true;
    return false;
}
