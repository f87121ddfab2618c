#include "report/json/saved.h"

#include <json.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

enum {
    LARGEST_REPORT = 1 << 30,
};

bool is_saved_report(const char *path)
{
    char start[256] = {0}, *rest = start;
    int fd = file_open_regular(path);
    if (fd < 0)
        return false;
    const char *line = read(fd, start, sizeof start - 1) > 0 ? text_next_line(&rest) : NULL;
    close(fd);
    return line && *line == '{';
}

/* NULL unless the member has that type; a whole number passes as a double. */
static json_object *member(const json_object *parent, const char *key, json_type type)
{
    json_object *value = json_object_object_get(parent, key);
    bool widens = type == json_type_double && json_object_is_type(value, json_type_int);
    return widens || json_object_is_type(value, type) ? value : NULL;
}

static const char *text_member(const json_object *parent, const char *key)
{
    return json_object_get_string(member(parent, key, json_type_string));
}

static bool read_findings(const char *path, const json_object *findings, struct digest *digest,
                          struct error *error)
{
    for (size_t i = 0; i < json_object_array_length(findings); i++) {
        const json_object *finding = json_object_array_get_idx(findings, i);
        const json_object *share = member(finding, "share", json_type_double);
        struct digest_entry entry = {text_member(finding, "name"), text_member(finding, "verdict"),
                                     json_object_get_double(share)};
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
    if (json_object_get_uint64(member(totals, "findings", json_type_int)) >
        json_object_array_length(findings))
        return FAIL(error, ERROR_INPUT,
                    "%s: it lists only its top findings, so the rest would seem new or fixed; save "
                    "it again without --top",
                    path);

    digest->ticks = json_object_get_uint64(ticks);
    digest->path = path;
    const char *source = text_member(root, "source"), *why = text_member(root, "why_inconclusive");
    if (source && !(digest->source = arena_strdup(&digest->arena, source)))
        return FAIL_MEMORY(error);
    if (!json_object_get_boolean(conclusive) &&
        !(digest->why_inconclusive = arena_strdup(&digest->arena, why ? why : "Record it again.")))
        return FAIL_MEMORY(error);
    return read_findings(path, findings, digest, error);
}

bool digest_of_saved_report(const char *path, struct digest *digest, struct error *error)
{
    struct buffer text = {0};
    bool ok = file_slurp(path, LARGEST_REPORT, &text, error);
    if (ok) {
        enum json_tokener_error cause = json_tokener_success;
        const char *start = strchr(buffer_text(&text), '{');
        json_object *root = start ? json_tokener_parse_verbose(start, &cause) : NULL;
        ok =
            root
                ? read_report(path, root, digest, error)
                : FAIL(error, ERROR_INPUT,
                       "%s: not valid JSON (%s); save the report again with 'auxc2c report --json'",
                       path, json_tokener_error_desc(cause));
        json_object_put(root);
    }
    buffer_free(&text);
    return ok;
}
