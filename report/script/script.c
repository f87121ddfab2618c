#include <stdlib.h>

#include "perfdata/perf_text.h"
#include "report/script/state.h"
#include "synth/payload_text.h"
#include "synth/refine.h"

static struct words unwound_chain(struct script *script, const struct sample *sample)
{
    struct error error;
    uint64_t *chain = script->unwound;
    size_t count = 1;
    chain[0] = sample->ip;
    if (script->refiner || (script->refiner = refiner_create(script->recording, &error)))
        count += refiner_callers(script->refiner, sample, chain + 1, MOST_UNWOUND_FRAMES - 1);
    script->out_of_memory |= !script->refiner;
    /* As perf does, give a place inside each call rather than the one after it. */
    const struct machine *machine = script->recording->machine;
    for (size_t i = 1; i < count; i++)
        chain[i] -= !machine_is_kernel_address(machine, chain[i - 1]);
    return (struct words){(const uint8_t *)chain, count};
}

void gather_extras(struct script *script, const struct sample *sample, struct sample_extras *extras)
{
    sample_detail(script->recording, sample, &extras->detail);
    if (!sample_parse_record(script->recording, sample, &extras->parsed))
        extras->parsed = (struct perf_sample){.interrupt_registers = extras->detail.registers};
    extras->misc =
        sample->record && (sample->flags & SAMPLE_RECORDED) ? load_u16(sample->record + 4) : 0;
    if (sample->kind != SAMPLE_ERROR && script->styles[sample->event].is_unwound)
        extras->detail.callchain = unwound_chain(script, sample);
    if (sample->kind == SAMPLE_ERROR || extras->detail.text)
        return;
    const struct event_attr *attr = &script->recording->events.items[sample->event].attr;
    if (attr->type == PAYLOAD_EVENT_TYPE) {
        buffer_truncate(&script->payload, 0);
        payload_text_append(&script->payload, attr->config, extras->detail.raw);
        extras->detail.text = buffer_text(&script->payload);
        script->out_of_memory |= script->payload.failed;
    }
}

uint64_t shown_time(struct script *script, uint64_t time)
{
    const struct script_options *options = script->options;
    if (!options->relative_times && !options->delta_times)
        return time;
    uint64_t base = script->time_base ? script->time_base : time;
    script->time_base = options->delta_times ? time : base;
    return time - min_u64(base, time);
}

static inline void print_sample(struct script *script, const struct sample *sample)
{
    if (UNLIKELY(script->call_indent.is_active) && !call_indent_follow(script, sample))
        return;
    if ((sample->kind != SAMPLE_ERROR && script->styles[sample->event].is_hidden) ||
        (script->filter.is_active && !sample_filter_accepts(script, sample)))
        return;
    if (script->options->json)
        print_sample_json(script, sample);
    else
        print_sample_text(script, sample);
}

static bool print_samples(struct sample_sink *sink, const struct sample *samples, size_t count,
                          struct error *error)
{
    struct script *script = (struct script *)sink;
    /* Another core has just written them. */
    for (size_t at = 0; at < count * sizeof *samples; at += 64)
        __builtin_prefetch((const char *)samples + at);
    for (size_t i = 0; i < count; i++) {
        if (script->listed.records.count && !record_list_print(script, samples[i].time, error))
            return false;
        print_sample(script, &samples[i]);
    }
    if (script->out_of_memory || script->scratch.failed)
        return FAIL_MEMORY(error);
    return printer_check(script->out, error);
}

static void free_caches(struct script *script)
{
    refiner_destroy(script->refiner);
    buffer_free(&script->payload);
    names_free(script);
    printer_destroy(script->out);
}

static void destroy_copy(void *copy)
{
    free_caches(copy);
    free(copy);
}

/* It shares the styles and the filter. */
static void *create_copy(struct sample_sink *sink)
{
    const struct script *script = (struct script *)sink;
    struct script *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = (struct script){.recording = script->recording,
                            .options = script->options,
                            .out = printer_create(NULL),
                            .filter = script->filter,
                            .styles = script->styles,
                            .name_width = script->name_width,
                            .needs_symbols = script->needs_symbols};
    if (copy->out && names_init(copy))
        return copy;
    destroy_copy(copy);
    return NULL;
}

static bool render_samples(void *copy, const struct sample *samples, size_t count,
                           struct buffer *text, size_t *ends)
{
    struct script *script = copy;
    script->out->memory = text;
    for (size_t i = 0; i < count; i++) {
        if (!script->filter.is_active)
            i += print_usual_branches(script, samples + i, count - i, ends + i);
        if (i == count)
            break;
        print_sample(script, &samples[i]);
        ends[i] = text->size + script->out->size;
    }
    printer_flush(script->out);
    return !(script->out_of_memory || script->scratch.failed || script->out->scratch.failed ||
             text->failed);
}

static bool write_text(struct sample_sink *sink, const char *text, size_t size, struct error *error)
{
    struct printer *out = ((struct script *)sink)->out;
    print_bulk(out, text, size);
    return printer_check(out, error);
}

static const struct sample_renderer renderer = {create_copy, destroy_copy, render_samples,
                                                write_text};

/* Not where a line depends on those before it, or on DWARF, which only one thread may read. */
static bool can_print_in_parallel(const struct script *script)
{
    for (size_t i = 0; i < script->recording->events.count; i++)
        if (script->styles[i].is_unwound ||
            (script->styles[i].fields & (FIELD_DATA_SRC | FIELD_SRCLINE | FIELD_SRCCODE)))
            return false;
    return !script->recording->itrace.skip && !script->call_indent.is_active &&
           !script->listed.records.count && !script->options->relative_times &&
           !script->options->delta_times;
}

static bool parse_options(struct script *script, const struct perf_file *file, struct error *error)
{
    VEC_EACH (text, &script->options->fields)
        if (!choose_fields(script->choices, *text, error))
            return false;
    return sample_filter_parse(&script->filter, script->options, file, error);
}

bool script_check(const struct script_options *options, struct error *error)
{
    struct script script = {.options = options};
    if (options->relative_times && options->delta_times)
        return FAIL(error, ERROR_USAGE, "--reltime cannot go with --deltatime; choose one of them");
    if (options->json && (options->header || options->header_only))
        return FAIL(error, ERROR_USAGE,
                    "the header has no JSON form here; use `auxc2c info --json`");
    bool ok = parse_options(&script, NULL, error);
    sample_filter_free(&script.filter);
    return ok;
}

static bool print_header(struct script *script, struct error *error)
{
    struct buffer text = {0};
    bool ok = perf_text_header(script->recording->file, script->options->full_header, &text, error);
    if (ok)
        print_bytes(script->out, text.bytes, text.size);
    buffer_free(&text);
    return ok;
}

static bool run(struct script *script, struct error *error)
{
    struct recording *recording = script->recording;
    if (!script->out || !names_init(script))
        return FAIL_MEMORY(error);
    if (!parse_options(script, recording->file, error))
        return false;
    if (script->options->as_trace_events)
        return print_trace_events(script, error);
    if ((script->options->header || script->options->header_only) && !print_header(script, error))
        return false;
    if (script->options->header_only)
        return printer_finish(script->out, error);
    if (!record_list_gather(script, error) || !style_events(script, error) ||
        !call_indent_start(script, error))
        return false;
    script->needs_symbols = script->filter.symbols.count || script->call_indent.is_active;
    script->sink.ignores_records = true;
    for (size_t i = 0; i < recording->events.count; i++) {
        script->needs_symbols |=
            !!(script->styles[i].fields & (FIELD_SYM | FIELD_BRSTACKSYM | BRANCH_PATH_FIELDS));
        script->sink.ignores_records &= !script->styles[i].needs_extras;
    }
    if (!recording_render(recording, &script->sink,
                          can_print_in_parallel(script) ? &renderer : NULL, error) ||
        !record_list_print(script, UINT64_MAX, error)) {
        printer_flush(script->out);
        return false;
    }
    recording_warn_of_losses(recording, &script->sink.counts);
    return printer_finish(script->out, error);
}

bool script_write(struct recording *recording, const struct script_options *options, FILE *out,
                  struct error *error)
{
    struct script script = {
        .sink = {.kinds = recording_listed_kinds(recording), .deliver = print_samples},
        .recording = recording,
        .options = options,
        .out = printer_create(out),
    };
    bool ok = run(&script, error);
    free(script.styles);
    record_list_free(&script.listed);
    call_indent_free(&script.call_indent);
    free_caches(&script);
    sample_filter_free(&script.filter);
    return ok;
}
