#include "report/json/saved.h"

#include <json.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

enum {
    LARGEST_REPORT = 1 << 30,
    START_SIZE = 4096,
};

#define SAVE_AGAIN "save the report again with 'auxc2c report --json'"

struct file_start {
    char bytes[START_SIZE + 1];
    size_t size;
};

static struct file_start start_of(const char *path)
{
    struct file_start start = {0};
    int fd = file_open_regular(path);
    if (fd < 0)
        return start;
    ssize_t got = read(fd, start.bytes, START_SIZE);
    close(fd);
    start.size = got > 0 ? (size_t)got : 0;
    return start;
}

bool starts_like_json(const char *path)
{
    struct file_start start = start_of(path);
    char *rest = start.bytes;
    const char *line = text_next_line(&rest);
    return line && *line == '{';
}

bool is_meant_as_saved_report(const char *path)
{
    struct file_start start = start_of(path);
    bool is_utf16 = text_starts_with(start.bytes, "\xff\xfe") ||
                    text_starts_with(start.bytes, "\xfe\xff") || memcmp(start.bytes, "\0{", 2) == 0;
    return is_utf16 || starts_like_json(path) || (start.size && strlen(start.bytes) == start.size);
}

/* NULL unless the member has that type; 1 and 1.0 are the same to other JSON tools. */
static json_object *member(const json_object *parent, const char *key, json_type type)
{
    json_object *value = json_object_object_get(parent, key);
    bool is_number =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    bool wants_number = type == json_type_int || type == json_type_double;
    return (is_number && wants_number) || json_object_is_type(value, type) ? value : NULL;
}

static const char *text_member(const json_object *parent, const char *key)
{
    return json_object_get_string(member(parent, key, json_type_string));
}

static uint64_t count_member(const json_object *parent, const char *key)
{
    return json_object_get_uint64(member(parent, key, json_type_int));
}

static struct spread spread_of(const json_object *entry)
{
    const json_object *worst = member(entry, "worst", json_type_object);
    double share = json_object_get_double(member(worst, "share", json_type_double));
    return (struct spread){count_member(entry, "runs"), count_member(entry, "hosts"),
                           text_member(worst, "path"), text_member(worst, "host"),
                           share > 0 && share <= 1 ? share : 0};
}

static void read_names(const json_object *parent, const char *key, const char **names)
{
    const json_object *list = member(parent, key, json_type_array);
    for (size_t i = 0; list && i < KEPT_PARTIES; i++)
        names[i] = json_object_get_string(json_object_array_get_idx(list, i));
}

static bool read_findings(const char *path, const json_object *findings, enum digest_rank rank,
                          struct digest *digest, struct error *error)
{
    for (size_t i = 0; findings && i < json_object_array_length(findings); i++) {
        const json_object *finding = json_object_array_get_idx(findings, i);
        const json_object *share = member(finding, "share", json_type_double);
        struct digest_entry entry = {text_member(finding, "name"),
                                     text_member(finding, "verdict"),
                                     json_object_get_double(share),
                                     rank,
                                     count_member(finding, "ticks"),
                                     text_member(finding, "advice"),
                                     spread_of(finding)};
        if (!entry.name || !share || !(entry.share >= 0 && entry.share <= 1))
            return FAIL(error, ERROR_INPUT,
                        "%s: finding %zu has no name, or no share from 0 to 1; save the report "
                        "again with 'auxc2c report --json'",
                        path, i + 1);
        if (!digest_add(digest, entry, error))
            return false;
    }
    return true;
}

/* 0 for what is missing, or is no time. */
static double seconds_member(const json_object *parent, const char *key, double unit)
{
    double seconds = unit * json_object_get_double(member(parent, key, json_type_double));
    return seconds > 0 && seconds < 1e12 ? seconds : 0;
}

static double seconds_if_known(const json_object *parent, const char *key)
{
    return member(parent, key, json_type_double) ? seconds_member(parent, key, 1) : -1;
}

static bool read_waits(const char *path, const json_object *parent, bool are_listed,
                       struct digest *digest, struct error *error)
{
    const json_object *waits = member(parent, "waits", json_type_array);
    for (size_t i = 0; waits && i < json_object_array_length(waits); i++) {
        const json_object *wait = json_object_array_get_idx(waits, i);
        const json_object *share = member(wait, "share", json_type_double);
        bool is_spin = !text_compare(text_member(wait, "kind"), wait_kind_name(WAIT_SPIN));
        struct digest_wait entry = {
            text_member(wait, "name"),          is_spin ? WAIT_SPIN : WAIT_LOCK,
            seconds_member(wait, "seconds", 1), json_object_get_double(share),
            count_member(wait, "ticks"),        .is_listed = are_listed,
            .spread = spread_of(wait)};
        read_names(wait, "waiters", entry.waiters);
        read_names(wait, "holders", entry.holders);
        if (!entry.name || !share || !(entry.share >= 0 && entry.share <= 1))
            return FAIL(error, ERROR_INPUT,
                        "%s: wait %zu has no name, or no share from 0 to 1; " SAVE_AGAIN, path,
                        i + 1);
        if (!digest_add_wait(digest, entry, error))
            return false;
    }
    return true;
}

static struct digest_time read_time(const json_object *root, const json_object *totals)
{
    const json_object *time = member(root, "time", json_type_object);
    bool is_of_time =
        !text_compare(text_member(root, "share_basis"), share_basis_name(SHARE_OF_CPU_TIME));
    double sampled_span =
        seconds_member(root, "last_time", 1e-9) - seconds_member(root, "first_time", 1e-9);
    return (struct digest_time){
        .wall = time ? seconds_member(time, "wall", 1) : sampled_span,
        .cpu = seconds_member(time, "cpu", 1),
        .kernel = seconds_member(time, "kernel", 1),
        .blocked = seconds_if_known(time, "blocked"),
        .spinning = seconds_if_known(time, "spinning"),
        .sampled = is_of_time ? seconds_member(totals, "cost", 1e-9) : 0,
    };
}

static bool read_report(const char *path, const json_object *root, struct digest *digest,
                        struct error *error)
{
    const json_object *totals = member(root, "totals", json_type_object);
    const json_object *ticks = member(totals, "ticks", json_type_int);
    const json_object *findings = member(root, "findings", json_type_array);
    const json_object *conclusive = member(root, "conclusive", json_type_boolean);
    if (json_object_get_int(member(root, "schema", json_type_int)) != 1 || !ticks || !findings ||
        !conclusive)
        return FAIL(error, ERROR_INPUT,
                    "%s: not a report of schema 1; save one with 'auxc2c report --json'", path);
    if (count_member(totals, "findings") > json_object_array_length(findings))
        return FAIL(error, ERROR_INPUT,
                    "%s: it lists only its top findings, so the rest would seem new or fixed; save "
                    "it again without --top",
                    path);

    const json_object *effective = member(totals, "effective_ticks", json_type_int);
    digest->ticks = json_object_get_uint64(ticks);
    digest->effective_ticks = json_object_get_uint64(effective ? effective : ticks);
    digest->time = read_time(root, totals);
    digest->path = path;
    digest->source = text_member(root, "source");
    digest->host = text_member(root, "host");
    digest->share_basis = text_member(root, "share_basis");
    digest->line_size = (uint32_t)min_u64(count_member(root, "line_size"), UINT32_MAX);
    digest->cost = (double)count_member(totals, "cost");
    digest->spread =
        (struct spread){.runs = count_member(root, "runs"), .hosts = count_member(root, "hosts")};
    digest->blind_runs = count_member(root, "inconclusive_runs");
    const char *why = text_member(root, "why_inconclusive");
    if (!json_object_get_boolean(conclusive))
        digest->why_inconclusive = why ? why : "Record it again.";
    if (!digest_keep_text(digest, &digest->source) || !digest_keep_text(digest, &digest->host) ||
        !digest_keep_text(digest, &digest->share_basis) ||
        !digest_keep_text(digest, &digest->why_inconclusive))
        return FAIL_MEMORY(error);
    const json_object *could_hide =
        member(member(root, "account", json_type_object), "could_hide", json_type_double);
    digest->could_hide =
        could_hide ? json_object_get_double(could_hide) : digest->why_inconclusive != NULL;
    digest->waits_were_hidden =
        json_object_get_boolean(member(root, "waits_hidden", json_type_boolean));
    return read_waits(path, root, true, digest, error) &&
           read_waits(path, member(root, "below_floor", json_type_object), false, digest, error) &&
           read_findings(path, findings, RANK_LISTED, digest, error) &&
           read_findings(
               path,
               member(member(root, "below_floor", json_type_object), "findings", json_type_array),
               RANK_BELOW_FLOOR, digest, error) &&
           read_findings(path, member(root, "undecided", json_type_array), RANK_UNDECIDED, digest,
                         error);
}

static size_t line_number_of(const char *text, const char *at)
{
    size_t number = 1;
    for (; text < at; text++)
        number += *text == '\n';
    return number;
}

static bool fail_not_json(const char *name, char *text, struct error *error)
{
    if (!text || !strstr(text, "\n{"))
        return FAIL(error, ERROR_INPUT,
                    "%s: text, but not JSON; a report can be compared only if it was saved with "
                    "'auxc2c report --json'",
                    name);
    return FAIL(error, ERROR_INPUT,
                "%s: has other text before the JSON, from '%.60s'; delete that, or save the "
                "report without standard error (2>&1)",
                name, text_next_line(&text));
}

/* NULL unless `text` is one JSON value and nothing else. */
static json_object *parse_report(const char *name, const char *text, struct error *error)
{
    json_tokener *tokener = json_tokener_new();
    if (!tokener) {
        error_set_memory(error);
        return NULL;
    }
    const char *start = strchr(text, '{');
    json_object *root = json_tokener_parse_ex(tokener, start, -1);
    const char *end = start + strnlen(start, json_tokener_get_parse_end(tokener));
    enum json_tokener_error cause = json_tokener_get_error(tokener);
    json_tokener_free(tokener);
    end += strspn(end, " \t\r\n");
    if (root && !*end)
        return root;
    size_t line = line_number_of(text, end);
    if (!root)
        error_set(error, ERROR_INPUT, "%s: not valid JSON (line %zu: %s); " SAVE_AGAIN, name, line,
                  json_tokener_error_desc(cause));
    else if (strstr(end, "\"schema\""))
        error_set(error, ERROR_INPUT,
                  "%s: holds a second report, from line %zu; keep one, and save with > rather "
                  "than >>",
                  name, line);
    else
        error_set(error, ERROR_INPUT, "%s: has other text after the JSON, from line %zu; delete it",
                  name, line);
    json_object_put(root);
    return NULL;
}

bool digest_of_saved_report(const struct input_file *input, struct digest *digest,
                            struct error *error)
{
    struct buffer text = {0};
    json_object *root = NULL;
    bool ok = input_file_read_text(input, LARGEST_REPORT, &text, error) &&
              (strchr(buffer_text(&text), '{') && starts_like_json(input->path)
                   ? (root = parse_report(input->name, text.bytes, error)) != NULL
                   : fail_not_json(input->name, text.bytes, error)) &&
              read_report(input->name, root, digest, error);
    json_object_put(root);
    buffer_free(&text);
    return ok;
}
