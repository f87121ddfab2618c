/* Each list entry is built, written on a line of its own and freed, so that memory stays flat. */
#include "report/json/json.h"

#include <stdlib.h>

#include "base/text.h"
#include "c2c/model/account.h"
#include "report/json/json_parts.h"
#include "report/json/profile.h"

struct json_stream {
    FILE *out;
    struct json_builder builder;
    json_object *entry; /* the one being built */
    size_t entries;     /* in the open list */
};

static const char *serialise(struct json_stream *stream, json_object *value)
{
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_SPACED |
                                                                 JSON_C_TO_STRING_NOSLASHESCAPE);
    stream->builder.failed |= !text;
    return text ? text : "null";
}

static void flush_entry(struct json_stream *stream)
{
    if (stream->entry)
        fprintf(stream->out, "%s\n    %s", stream->entries++ ? "," : "",
                serialise(stream, stream->entry));
    json_object_put(stream->entry);
    stream->entry = NULL;
}

/* Starts the next entry of the open list. False once there is no point in going on. */
static bool next_entry(struct json_stream *stream)
{
    flush_entry(stream);
    if (stream->builder.failed || ferror(stream->out))
        return false;
    stream->entry = json_object_new_object();
    return true;
}

static void open_list(struct json_stream *stream, const char *key)
{
    fprintf(stream->out, ",\n  \"%s\": [", key);
    stream->entries = 0;
}

static void close_list(struct json_stream *stream)
{
    flush_entry(stream);
    fputs(stream->entries ? "\n  ]" : "]", stream->out);
}

static void put_totals(struct json_builder *b, json_object *to, const struct analysis *analysis)
{
    json_object *totals = put_object(b, to, "totals");
    put_count(b, totals, "lost", analysis->lost);
    put_count(b, totals, "decode_errors", analysis->decode_errors);
    put_count(b, totals, "cost", analysis->total_cost);
    put_count(b, totals, "ticks", analysis->ticks);
    put_count(b, totals, "effective_ticks", analysis->effective_ticks);
    put_count(b, totals, "threads", analysis->thread_count);
    put_count(b, totals, "cpus", analysis->cpu_count);
    put_count(b, totals, "findings", analysis->findings.count);
    json_counts(b, totals, &analysis->totals, true);
    totals = put_object(b, to, "contended_totals");
    put_count(b, totals, "lines", analysis->lines.count);
    json_counts(b, totals, &analysis->contended_totals, true);
    totals = put_object(b, to, "snooped_totals");
    put_count(b, totals, "lines", analysis->snooped_lines);
    json_counts(b, totals, &analysis->snooped_totals, true);
}

static void put_account(struct json_builder *b, json_object *to, const struct analysis *analysis)
{
    const struct account *account = &analysis->account;
    json_object *part = put_object(b, to, "time");
    put_real(b, part, "wall", account->wall);
    put_real(b, part, "cpu", account->cpu);
    put_real(b, part, "kernel", account->kernel);
    put_real(b, part, "blocked", account->blocked);
    put_real(b, part, "spinning", account->spinning);
    part = put_object(b, to, "account");
    put_real(b, part, "harmless", account->harmless);
    put_real(b, part, "contended", account->contended);
    put_real(b, part, "could_hide", account_blindest(account)->could_hold);
    json_object *list = put_array(b, to, "blind_spots");
    for (const struct blind_spot *spot = account->blind_spots;
         spot < account->blind_spots + BLIND_CAUSES; spot++) {
        if (spot->share <= 0 && !(analysis->why_inconclusive && spot == account_blindest(account)))
            continue;
        part = put_object(b, list, NULL);
        put_text(b, part, "what", spot->what);
        put_real(b, part, "share", spot->share);
        put_real(b, part, "could_hide", spot->could_hold);
        put_text(b, part, "cause", spot->cause);
        put_text(b, part, "remedy", spot->remedy);
    }
}

static void put_kernel_time(struct json_builder *b, json_object *to, const struct kernel_time *time)
{
    if (!time->is_sampled) {
        put_null(b, to, "kernel");
        return;
    }
    json_object *kernel = put_object(b, to, "kernel");
    put_real(b, kernel, "share", time->share);
    json_object *list = put_array(b, kernel, "functions");
    VEC_EACH (function, &time->functions) {
        json_object *row = put_object(b, list, NULL);
        put_text(b, row, "name", function->name);
        put_text(b, row, "module", function->where);
        put_real(b, row, "share", function->share);
    }
    list = put_array(b, kernel, "callers");
    VEC_EACH (caller, &time->callers) {
        json_object *row = put_object(b, list, NULL);
        put_text(b, row, "name", caller->name);
        put_text(b, row, "source", caller->where);
        put_text(b, row, "through", caller->called);
        put_real(b, row, "share", caller->share);
    }
}

static void put_head(struct json_builder *b, json_object *to, const struct analysis *analysis)
{
    static const char *const arches[] = {NULL, "x86_64", "i386", "aarch64", "arm"};
    put_count(b, to, "schema", 1);
    put_text(b, to, "version", AUXC2C_VERSION);
    put_text(b, to, "path", analysis->path);
    put_text(b, to, "host", analysis->host);
    put_text(b, to, "source", analysis->source);
    put_text(b, to, "evidence", analysis->is_measured ? "measured" : "inferred");
    put_bool(b, to, "conclusive", !analysis->why_inconclusive);
    put_text(b, to, "why_inconclusive", analysis->why_inconclusive);
    put_bool(b, to, "waits_hidden", analysis->waits_were_hidden);
    put_text(b, to, "why_waits_unknown", analysis->why_waits_unknown);
    put_text(b, to, "share_basis", share_basis_name(analysis->share_basis));
    put_bool(b, to, "latency_filtered", analysis->latency_is_filtered);
    put_text(b, to, "arch", arches[analysis->arch]);
    json_object *list = put_array(b, to, "events");
    VEC_EACH (event, &analysis->events)
        put_text(b, list, NULL, *event);
    put_size(b, to, "line_size", analysis->line_size);
    put_size(b, to, "first_time", analysis->first_time);
    put_size(b, to, "last_time", analysis->last_time);
    put_real(b, to, "unresolved_share", analysis->unresolved_share);
    put_account(b, to, analysis);
    put_kernel_time(b, to, &analysis->kernel);
    put_totals(b, to, analysis);
    list = put_array(b, to, "warnings");
    VEC_EACH (warning, &analysis->warnings)
        put_text(b, list, NULL, *warning);
}

static void write_head(struct json_stream *stream, const struct view *view, size_t limit)
{
    json_object *head = json_object_new_object();
    put_head(&stream->builder, head, view->analysis);
    json_profile_head(&stream->builder, head, view->profile, view->memory, limit);
    if (!head)
        return;
    const char *separator = "{";
    struct json_object_iterator end = json_object_iter_end(head);
    for (struct json_object_iterator at = json_object_iter_begin(head);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at), separator = ",")
        fprintf(stream->out, "%s\n  \"%s\": %s", separator, json_object_iter_peek_name(&at),
                serialise(stream, json_object_iter_peek_value(&at)));
    json_object_put(head);
}

static void write_rollups(struct json_stream *stream, const char *key, const struct rollup *rollups,
                          size_t count)
{
    open_list(stream, key);
    for (size_t i = 0; i < count && next_entry(stream); i++)
        json_rollup(&stream->builder, stream->entry, &rollups[i]);
    close_list(stream);
}

static void write_gists(struct json_stream *stream, const char *key, const struct gist *gists,
                        size_t count)
{
    open_list(stream, key);
    for (const struct gist *gist = gists; count-- && next_entry(stream); gist++) {
        put_text(&stream->builder, stream->entry, "id", gist->id);
        put_text(&stream->builder, stream->entry, "name", gist->name);
        put_text(&stream->builder, stream->entry, "verdict", verdict_name(gist->verdict));
        put_real(&stream->builder, stream->entry, "share", gist->share);
        put_count(&stream->builder, stream->entry, "ticks", gist->ticks);
    }
    close_list(stream);
}

static void write_waits(struct json_stream *stream, wait_span waits)
{
    open_list(stream, "waits");
    for (size_t i = 0; i < waits.count && next_entry(stream); i++)
        json_wait(&stream->builder, stream->entry, &waits.items[i]);
    close_list(stream);
}

static void put_measured(struct json_builder *b, json_object *to, const struct measured_cost *cost)
{
    if (cost->why_unknown) {
        put_null(b, to, "measured");
    } else {
        json_object *measured = put_object(b, to, "measured");
        put_real(b, measured, "cpu_share", cost->cpu_share.value);
        put_real(b, measured, "low", cost->cpu_share.low);
        put_real(b, measured, "high", cost->cpu_share.high);
        put_text(b, measured, "worth", worth_name(cost->worth));
        put_count(b, measured, "runs", cost->pairs);
    }
    put_text(b, to, "why_unmeasured", cost->why_unknown);
}

static void write_profile(struct json_stream *stream, const struct profile *profile, size_t limit)
{
    open_list(stream, "profile");
    for (size_t i = 0;
         profile && i < min_u64(profile->functions.count, limit) && next_entry(stream); i++)
        json_profile_function(&stream->builder, stream->entry, profile,
                              &profile->functions.items[i]);
    close_list(stream);
}

bool report_json(FILE *out, const struct view *view, struct error *error)
{
    const struct analysis *analysis = view->analysis;
    const struct measured_cost *costs = view->costs;
    struct json_stream stream = {.out = out};
    size_t limit = view->top ? view->top : SIZE_MAX;
    write_head(&stream, view, limit);

    open_list(&stream, "findings");
    for (size_t i = 0; i < min_u64(analysis->findings.count, limit) && next_entry(&stream); i++) {
        json_finding(&stream.builder, stream.entry, &analysis->findings.items[i]);
        if (costs)
            put_measured(&stream.builder, stream.entry, &costs[i]);
    }
    close_list(&stream);

    fprintf(out, ",\n  \"below_floor\": {\"share\": %.9g", analysis->share_below_floor);
    write_gists(&stream, "findings", analysis->below_floor.items, analysis->below_floor.count);
    write_waits(&stream, analysis->minor_waits);
    fputs("}", out);
    write_waits(&stream, analysis->waits);
    write_gists(&stream, "undecided", analysis->undecided.items, analysis->undecided.count);

    open_list(&stream, "lines");
    VEC_EACH (line, &analysis->lines) {
        const struct finding *finding = (*line)->finding;
        if ((!finding || (size_t)(finding - analysis->findings.items) < limit) &&
            next_entry(&stream))
            json_line(&stream.builder, stream.entry, *line, analysis->line_size);
    }
    close_list(&stream);

    open_list(&stream, "hints");
    for (size_t i = 0; i < analysis->hints.count && next_entry(&stream); i++)
        json_hint(&stream.builder, stream.entry, &analysis->hints.items[i]);
    close_list(&stream);

    write_rollups(&stream, "by_object", analysis->by_object.items,
                  min_u64(analysis->by_object.count, limit));
    write_rollups(&stream, "by_function", analysis->by_function.items,
                  min_u64(analysis->by_function.count, limit));
    write_profile(&stream, view->profile, limit);
    fputs("\n}\n", out);
    buffer_free(&stream.builder.scratch);
    return !stream.builder.failed || FAIL_MEMORY(error);
}

bool report_json_line(FILE *out, const struct analysis *analysis, uint64_t end_ns, size_t top,
                      struct error *error)
{
    char *text = NULL;
    size_t size;
    FILE *draft = open_memstream(&text, &size);
    bool ok = draft && report_json(draft, &(struct view){.analysis = analysis, .top = top}, error);
    ok = draft && fclose(draft) == 0 && ok;
    if (ok) {
        fprintf(out, "{\"timestamp\": %.3f,", (double)end_ns / 1e9);
        /* A line break within a string is escaped. */
        char *rest = text + 1;
        for (const char *line; (line = text_next_line(&rest));)
            fprintf(out, " %s", line);
        fputc('\n', out);
    }
    free(text);
    return ok || FAIL_MEMORY(error);
}
