#include "cli/report_settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/id_list.h"
#include "base/limits.h"
#include "base/text.h"

#define BILLION UINT64_C(1000000000)

/* The place of `word`, which ends at a comma, in the list "a,b,c"; or -1. */
static int place_in(const char *list, const char *word)
{
    size_t size = strcspn(word, ",");
    for (int place = 0; *list; place++) {
        size_t own = strcspn(list, ",");
        if (own == size && memcmp(list, word, size) == 0)
            return place;
        list += own + (list[own] == ',');
    }
    return -1;
}

static const char *next_word(const char *word)
{
    const char *comma = strchr(word, ',');
    return comma ? comma + 1 : NULL;
}

static bool parse_display(const char *text, enum display *display, struct error *error)
{
    int place = text ? place_in("tot,lcl,rmt,peer", text) : -1;
    if (text && (place < 0 || next_word(text)))
        return FAIL(error, ERROR_USAGE, "--display takes tot, lcl, rmt or peer, not '%s'", text);
    *display = (enum display)(DISPLAY_TOTAL_HITM + place);
    return true;
}

static bool parse_coalesce(const char *text, uint32_t *keys, struct error *error)
{
    for (const char *word = text; word; word = next_word(word)) {
        int place = place_in("pid,tid,iaddr,dso", word);
        if (place < 0)
            return FAIL(error, ERROR_USAGE,
                        "--coalesce takes a list of pid, tid, iaddr and dso, not '%s'", text);
        *keys |= 1u << place;
    }
    return true;
}

static bool parse_chain_word(const char *word, struct chain_format *format, unsigned *numbers)
{
    if (isdigit((unsigned char)*word) || *word == '.') {
        char *end;
        double value = strtod(word, &end);
        if (++*numbers == 1)
            format->least_share = value / 100;
        else
            format->limit = value < 1e9 ? (uint64_t)value : 0;
        return (!*end || *end == ',') && *numbers <= 2;
    }
    format->hidden |= place_in("none", word) == 0;
    int layout = place_in("graph,fractal,flat,folded", word),
        key = place_in("srcline,address", word);
    format->layout = layout < 0 ? format->layout : (enum chain_layout)(CHAINS_GRAPH + layout);
    format->key = key < 0 ? format->key : (enum chain_key)(CHAIN_BY_LINE + key);
    format->outermost_first |= place_in("caller", word) == 0;
    format->with_counts |= place_in("count,period", word) >= 0;
    return layout >= 0 || key >= 0 ||
           place_in("none,caller,callee,function,branch,percent,period,count", word) >= 0;
}

static bool parse_call_graph(const char *text, struct chain_format *format, struct error *error)
{
    unsigned numbers = 0;
    format->least_share = 0.005;
    format->is_chosen = text;
    for (const char *word = text; word && *word; word = next_word(word))
        if (!parse_chain_word(word, format, &numbers))
            return FAIL(error, ERROR_USAGE,
                        "--call-graph does not know '%.*s'; it takes a list such as "
                        "graph,0.5,caller or none",
                        (int)strcspn(word, ","), word);
    return true;
}

/* Reads a decimal number in billionths, without the rounding of a double. */
static bool parse_billionths(const char **text, uint64_t *value)
{
    const char *at = *text;
    uint64_t whole = 0, fraction = 0;
    for (; isdigit((unsigned char)*at) && whole < UINT64_MAX / BILLION / 10; at++)
        whole = whole * 10 + (uint64_t)(*at - '0');
    bool has_digits = at > *text;
    if (*at == '.')
        for (uint64_t unit = BILLION / 10; isdigit((unsigned char)*++at); unit /= 10) {
            fraction += unit * (uint64_t)(*at - '0');
            has_digits = true;
        }
    *value = whole * BILLION + fraction;
    *text = at;
    return has_digits;
}

static bool parse_moment(const char **text, struct time_limit *moment)
{
    if (!**text || **text == ',')
        return true;
    moment->kind = **text == '+' ? MOMENT_AFTER_START : MOMENT_ON_CLOCK;
    *text += **text == '+';
    if (!parse_billionths(text, &moment->value))
        return false;
    if (**text != '%')
        return true;
    ++*text;
    moment->kind = MOMENT_PERCENT;
    return moment->value <= 100 * BILLION;
}

static bool parse_range(const char *text, struct time_limit *from, struct time_limit *until)
{
    uint64_t slice;
    if (!parse_moment(&text, from))
        return false;
    if (from->kind == MOMENT_PERCENT && *text == '/') {
        if (!text_to_u64(text + 1, &slice) || !slice || !from->value ||
            slice > 100 * BILLION / from->value)
            return false;
        *until = (struct time_limit){MOMENT_PERCENT, from->value * slice};
        from->value *= slice - 1;
        return true;
    }
    if (!*text)
        return from->kind != MOMENT_OPEN;
    if (*text != ',' && *text != '-')
        return false;
    text++;
    return parse_moment(&text, until) && !*text;
}

static bool parse_time(const char *text, struct report_settings *settings, struct error *error)
{
    struct time_limit *from = &settings->from, *until = &settings->until;
    if (text && !parse_range(text, from, until))
        return FAIL(error, ERROR_USAGE,
                    "--time takes START,STOP in seconds on the recording's clock, after its start "
                    "(+1,+2.5) or in percent (50%%,100%%), not '%s'",
                    text);
    bool ends_at_once = until->kind != MOMENT_OPEN && !until->value;
    if (ends_at_once || (from->kind && from->kind == until->kind && from->value >= until->value))
        return FAIL(error, ERROR_USAGE, "--time %s does not end after it starts", text);
    return true;
}

bool moment_is_relative(struct time_limit moment)
{
    return moment.kind == MOMENT_AFTER_START || moment.kind == MOMENT_PERCENT;
}

uint64_t moment_time(struct time_limit moment, uint64_t first_time, uint64_t last_time)
{
    if (moment.kind == MOMENT_PERCENT && moment.value == 100 * BILLION)
        return add_saturating(last_time, 1);
    if (moment.kind == MOMENT_PERCENT)
        moment.value = (uint64_t)((double)(last_time - first_time) * (double)moment.value / 1e11);
    return moment_is_relative(moment) ? add_saturating(first_time, moment.value) : moment.value;
}

static bool check_ids(const char *name, const char *text, uint32_t limit, struct error *error)
{
    id_list ids = {0};
    bool valid = !text || id_list_parse(&ids, text, limit);
    VEC_FREE(&ids);
    return valid ||
           FAIL(error, ERROR_USAGE, "--%s takes a list such as 4,8-11, not '%s'", name, text);
}

static bool check_choices(const struct report_options *options, struct error *error)
{
    struct itrace itrace;
    uint64_t size = options->line_size;
    bool is_text = options->brief || options->stdio || options->stats;
    if (options->tui + options->json + is_text > 1)
        return FAIL(error, ERROR_USAGE,
                    "choose one of text (--brief, --stdio, --stats), --tui and --json");
    if (options->brief &&
        (options->stats || options->display || options->node_info || options->no_source))
        return FAIL(error, ERROR_USAGE,
                    "--brief leaves out what --stats, --display, --node-info and --no-source are "
                    "about; give --stdio instead");
    if (options->annotate && (options->tui || options->json || options->profile))
        return FAIL(error, ERROR_USAGE,
                    "--annotate prints text of its own; leave out --tui, --json and --profile");
    if (options->stats && (options->profile || options->event || options->annotate))
        return FAIL(error, ERROR_USAGE, "--stats prints no profile; give one or the other");
    if (options->tui && options->gate.rules.count)
        return FAIL(error, ERROR_USAGE,
                    "--fail-on does not go with --tui, which can change the analysis");
    if (report_file_on_stdout(options) &&
        (text_compare(options->html, options->pprof) == 0 || options->tui || options->json ||
         is_text || options->profile || options->event || options->annotate))
        return FAIL(error, ERROR_USAGE, "%s - takes all of stdout; name a file instead",
                    report_file_on_stdout(options));
    if (size && (size < 16 || size > MAX_LINE_SIZE || (size & (size - 1))))
        return FAIL(error, ERROR_USAGE, "--line-size takes a power of two from 16 to %d",
                    MAX_LINE_SIZE);
    return itrace_parse(options->input.itrace, ITRACE_FOR_REPORT, &itrace, error) &&
           check_ids("pid", options->pids, UNKNOWN_ID, error) &&
           check_ids("tid", options->tids, UNKNOWN_ID, error) &&
           check_ids("cpu", options->cpus, LIMIT_CPUS, error);
}

bool report_settings_parse(const struct report_options *options, struct report_settings *settings,
                           struct error *error)
{
    *settings = (struct report_settings){
        .analyze = AUXC2C_INIT(auxc2c_analyze_options, .line_size = (uint32_t)options->line_size,
                               .double_line = options->double_line, .show_all = options->show_all,
                               .pids = options->pids, .tids = options->tids, .cpus = options->cpus,
                               .cgroup = options->cgroup),
        .view = {.node_format = (enum node_format)min_u64(options->node_info, NODE_FORMATS - 1),
                 .top = options->top,
                 .show_all = options->show_all,
                 .full_symbols = options->full_symbols,
                 .no_source = options->no_source},
    };
    return check_choices(options, error) && parse_time(options->time, settings, error) &&
           parse_display(options->display, &settings->view.display, error) &&
           parse_coalesce(options->coalesce, &settings->analyze.coalesce, error) &&
           parse_call_graph(options->call_graph, &settings->view.chains, error);
}
