/* Which samples are shown. */
#include <ctype.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"
#include "report/script/state.h"

#define NANOSECONDS UINT64_C(1000000000)

/* "12.5" as nanoseconds, without rounding. Leaves `*time` alone if there is no number. */
static bool take_seconds(const char **text, uint64_t *time)
{
    if (!isdigit((unsigned char)**text))
        return true;
    char *end;
    uint64_t seconds = strtoull(*text, &end, 10), fraction = 0;
    if (*end == '.') {
        end++;
        for (uint64_t scale = NANOSECONDS / 10; scale && isdigit((unsigned char)*end); scale /= 10)
            fraction += scale * (uint64_t)(*end++ - '0');
    }
    *text = end;
    *time = seconds * NANOSECONDS + fraction;
    return seconds < UINT64_MAX / NANOSECONDS;
}

static bool take_percent(const char **text, double *share)
{
    char *end;
    *share = strtod(*text, &end) / 100;
    bool ok = end != *text && *end == '%' && *share >= 0 && *share <= 1;
    *text = end + ok;
    return ok;
}

/* "10%-20%", or "10%/2" for the second tenth, or "10%" for the first. */
static bool take_share(const char **text, const struct perf_file *file, struct time_range *range)
{
    double from = 0, to;
    if (!take_percent(text, &to))
        return false;
    if (**text == '-') {
        from = to;
        ++*text;
        if (!take_percent(text, &to))
            return false;
    } else if (**text == '/') {
        char *end;
        double slice = (double)strtoul(*text + 1, &end, 10);
        *text = end;
        from = to * (slice - 1);
        to *= slice;
    }
    if (from < 0 || from >= to || to > 1.000001)
        return false;
    if (file) {
        double length = (double)min_u64(file->last_time - file->first_time, INT64_MAX);
        range->first = file->first_time + (uint64_t)(length * from);
        range->last = to >= 1 ? UINT64_MAX : file->first_time + (uint64_t)(length * to) - 1;
    }
    return true;
}

static bool parse_times(struct filter *filter, const char *all, const struct perf_file *file,
                        struct error *error)
{
    bool in_percent = all && strchr(all, '%');
    if (in_percent && file && !file->last_time)
        return FAIL(error, ERROR_USAGE,
                    "--time: percentages need recorded samples with times; give seconds");
    for (const char *text = all; text && *text; text += strspn(text, in_percent ? ", " : " ")) {
        struct time_range range = {0, UINT64_MAX};
        const char *start = text;
        bool ok = in_percent ? take_share(&text, file, &range)
                             : take_seconds(&text, &range.first) &&
                                   (*text != ',' || (text++, take_seconds(&text, &range.last))) &&
                                   range.first <= range.last && (!*text || *text == ' ');
        if (!ok || text == start)
            return FAIL(error, ERROR_USAGE,
                        "--time: cannot use '%s'; give START,STOP in seconds (either may be left "
                        "out), 10%%-20%% or 10%%/2",
                        all);
        if (!VEC_PUSH(&filter->times, range))
            return FAIL_MEMORY(error);
    }
    return true;
}

static bool parse_ids(id_list *list, const char *option, const char *text, uint32_t limit,
                      struct error *error)
{
    return !text || (id_list_parse(list, text, limit) && list->count) ||
           FAIL(error, ERROR_USAGE, "%s: cannot use '%s'; give numbers, as in 0,2-5", option, text);
}

static bool parse_names(struct filter *filter, name_list *list, const char *text,
                        struct error *error)
{
    for (; text && *text; text += *text == ',') {
        size_t size = strcspn(text, ",");
        const char *name = arena_strndup(&filter->arena, text, size);
        if (!name || !VEC_PUSH(list, name))
            return FAIL_MEMORY(error);
        text += size;
    }
    return true;
}

bool sample_filter_parse(struct filter *filter, const struct script_options *options,
                         const struct perf_file *file, struct error *error)
{
    filter->is_active = options->time || options->pids || options->tids || options->cpus ||
                        options->symbols || options->comms || options->binaries;
    return parse_times(filter, options->time, file, error) &&
           parse_ids(&filter->pids, "--pid", options->pids, LIMIT_THREADS + 1, error) &&
           parse_ids(&filter->tids, "--tid", options->tids, LIMIT_THREADS + 1, error) &&
           parse_ids(&filter->cpus, "--cpu", options->cpus, LIMIT_CPUS, error) &&
           parse_names(filter, &filter->symbols, options->symbols, error) &&
           parse_names(filter, &filter->comms, options->comms, error) &&
           parse_names(filter, &filter->binaries, options->binaries, error);
}

static bool allows_id(const id_list *list, uint32_t id)
{
    return !list->count || ids_contain(list->items, list->count, id);
}

static bool has_name(const name_list *list, const char *name)
{
    VEC_EACH (listed, list)
        if (name && strcmp(*listed, name) == 0)
            return true;
    return false;
}

static bool has_binary(const name_list *list, const char *path)
{
    return path && (has_name(list, path) || has_name(list, text_base_name(path)));
}

bool sample_filter_accepts(struct script *script, const struct sample *sample)
{
    const struct filter *filter = &script->filter;
    bool in_time = !filter->times.count;
    VEC_EACH (range, &filter->times)
        in_time |= sample->time >= range->first && sample->time <= range->last;
    if (!in_time || !allows_id(&filter->pids, sample->pid) ||
        !allows_id(&filter->tids, sample->tid) || !allows_id(&filter->cpus, sample->cpu))
        return false;
    /* A gap may hide samples of any name. */
    if (sample->kind == SAMPLE_ERROR)
        return true;
    if (filter->comms.count && !has_name(&filter->comms, comm_of(script, sample).text))
        return false;
    if (!filter->symbols.count && !filter->binaries.count)
        return true;
    const struct named_address *place = place_of(script, sample, sample->ip);
    return (!filter->symbols.count || has_name(&filter->symbols, place->symbol.text)) &&
           (!filter->binaries.count || has_binary(&filter->binaries, place->binary.text) ||
            (place->in_kernel && place->mapping &&
             has_binary(&filter->binaries, place->mapping->path)));
}

void sample_filter_free(struct filter *filter)
{
    VEC_FREE(&filter->times);
    VEC_FREE(&filter->pids);
    VEC_FREE(&filter->tids);
    VEC_FREE(&filter->cpus);
    VEC_FREE(&filter->symbols);
    VEC_FREE(&filter->comms);
    VEC_FREE(&filter->binaries);
    arena_free(&filter->arena);
}
