#include <inttypes.h>
#include <string.h>

#include "base/id_list.h"
#include "base/search.h"
#include "base/text.h"
#include "report/findings/wording.h"
#include "tui/list.h"

static bool mentions(const char *text, const char *wanted)
{
    return text && strcasestr(text, wanted);
}

static bool access_mentions(const struct access *access, const char *wanted)
{
    return mentions(access->data->field, wanted) || mentions(access->data->type, wanted) ||
           mentions(access->data->object, wanted) || mentions(access->code->own.function, wanted) ||
           mentions(access->code->symbol, wanted) || mentions(access->code->source, wanted);
}

static bool line_mentions(const struct line *line, const char *wanted)
{
    if (text_starts_with(wanted, "0x")) {
        char address[24];
        snprintf(address, sizeof address, "0x%" PRIx64, line->address);
        if (mentions(address, wanted))
            return true;
    }
    if (mentions(line->finding->name, wanted))
        return true;
    VEC_EACH (access, &line->accesses)
        if (access_mentions(access, wanted))
            return true;
    return false;
}

/* A number is an id, as the host or a container knows it; anything else is part of a name. */
static bool is_meant(const char *wanted, uint32_t id, uint32_t inner_id, const char *comm)
{
    uint64_t number;
    if (!*wanted)
        return true;
    return text_to_u64(wanted, &number) ? number == id || number == inner_id
                                        : mentions(comm, wanted);
}

/* Whether a wanted thread touched the line; with `access`, whether it made that access. */
static bool has_thread(const struct line *line, const struct access *access,
                       const struct filters *filters)
{
    if (!*filters->process && !*filters->thread)
        return true;
    VEC_EACH (thread, &line->threads)
        if (is_meant(filters->process, thread->pid, thread->inner_pid, thread->comm) &&
            is_meant(filters->thread, thread->tid, thread->inner_tid, thread->comm) &&
            (!access || ids_contain(access->tids.items, access->tids.count, thread->tid)))
            return true;
    return false;
}

static bool is_in_binary(const struct access *access, const char *wanted)
{
    return !*wanted || mentions(access->code->binary, wanted);
}

static bool line_passes(const struct line *line, const struct filters *filters, const char *search)
{
    bool in_binary = !*filters->binary;
    for (size_t i = 0; !in_binary && i < line->accesses.count; i++)
        in_binary = is_in_binary(&line->accesses.items[i], filters->binary);
    return in_binary && has_thread(line, NULL, filters) &&
           (!*search || line_mentions(line, search));
}

static bool has_verdict(enum verdict verdict, const struct filters *filters)
{
    return !filters->verdict || filters->verdict == verdict + 1;
}

static bool finding_passes(const struct finding *finding, const struct filters *filters,
                           const char *search)
{
    if (!has_verdict(finding->verdict, filters))
        return false;
    VEC_EACH (line, &finding->lines)
        if (line_passes(*line, filters, search))
            return true;
    return false;
}

/* The findings of a rollup are costliest first, which is also their order in memory. */
static bool is_within(const struct finding *finding, const struct rollup *rollup)
{
    if (!rollup)
        return true;
    size_t low = 0;
    SEARCH_PAST(low, rollup->findings.count, rollup->findings.items[low] < finding);
    return low < rollup->findings.count && rollup->findings.items[low] == finding;
}

static bool rollup_passes(const struct rollup *rollup, const struct filters *filters)
{
    if (!mentions(rollup->name, filters->search))
        return false;
    VEC_EACH (finding, &rollup->findings)
        if (finding_passes(*finding, filters, ""))
            return true;
    return false;
}

bool row_passes(const struct table_row *row, enum list_kind kind, const struct filters *filters)
{
    switch (kind) {
    case LIST_FINDINGS:
        return is_within(row->finding, filters->within) &&
               finding_passes(row->finding, filters, filters->search);
    case LIST_LINES:
        return has_verdict(row->verdict, filters) && is_within(row->finding, filters->within) &&
               line_passes(row->line, filters, filters->search);
    case LIST_ACCESSES:
        return is_in_binary(row->access, filters->binary) &&
               has_thread(row->line, row->access, filters) &&
               (!*filters->search || access_mentions(row->access, filters->search));
    default:
        return rollup_passes(row->rollup, filters);
    }
}

bool filters_are_set(const struct filters *filters)
{
    return *filters->search || *filters->process || *filters->thread || *filters->binary ||
           filters->verdict || filters->within;
}

const char *say_filters(struct buffer *out, const struct filters *filters)
{
    const char *parts[][2] = {
        {"", filters->verdict ? verdict_label((enum verdict)(filters->verdict - 1)) : ""},
        {"in ", filters->within ? filters->within->name : ""},
        {"process ", filters->process},
        {"thread ", filters->thread},
        {"binary ", filters->binary},
        {"matching ", filters->search},
    };
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!*parts[i][1])
            continue;
        buffer_printf(out, "%s%s%s", separator, parts[i][0], parts[i][1]);
        separator = ", ";
    }
    return buffer_text(out);
}
