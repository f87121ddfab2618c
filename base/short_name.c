#include "base/short_name.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

#include "base/text.h"

enum {
    DEEPEST_GROUP = 8,
    ALL = 255,
};

/* How much of a name stays. */
struct brevity {
    unsigned argument_depth; /* of lists within lists */
    unsigned scopes;         /* of "a::b::c", from the right; within a list always one */
};

static const struct brevity brevities[] = {{2, ALL}, {1, ALL}, {1, 2}, {0, 2}, {0, 1}};

struct shortener {
    struct buffer *out;
    struct brevity brevity;
};

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || byte == '~' ||
           (unsigned char)byte >= 0x80;
}

static bool opens_group(char byte)
{
    return byte == '<' || byte == '(' || byte == '{';
}

/* The bracket that closes the one at `at`, or else `end`. */
static const char *closer_of(const char *at, const char *end)
{
    for (size_t depth = 0; at < end; at++) {
        depth += opens_group(*at);
        bool closes = *at == ')' || *at == '}' || (*at == '>' && at[-1] != '-');
        if (closes && --depth == 0)
            break;
    }
    return at;
}

/* In "operator<<", the brackets open nothing. */
static const char *identifier_end(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && is_name_byte(*at))
        at++;
    if (at - start == strlen("operator") && text_starts_with(start, "operator"))
        while (at < end && strchr("<>=-", *at))
            at++;
    return at;
}

/* A component is what stands between two "::": an identifier and the groups after it. */
static const char *component_end(const char *at, const char *end)
{
    for (at = identifier_end(at, end); at < end && opens_group(*at); at += at < end)
        at = closer_of(at, end);
    return at;
}

/* NULL at the last of a qualified name. */
static const char *next_component(const char *at, const char *end)
{
    at = component_end(at, end);
    return end - at > 2 && at[0] == ':' && at[1] == ':' ? at + 2 : NULL;
}

/* A closure or an operator says little without what it belongs to. */
static bool can_stand_first(const char *component)
{
    return *component != '{' && !text_starts_with(component, "operator");
}

static const char *skip_scopes(const char *start, const char *end, unsigned kept)
{
    size_t count = 0;
    for (const char *at = start; at; at = next_component(at, end))
        count += can_stand_first(at);
    for (const char *at = start; at; at = next_component(at, end))
        if (can_stand_first(at) && count-- <= kept)
            return at;
    return start;
}

/* The folders of a file, or of a Go package. */
static const char *skip_folders(const char *start, const char *end)
{
    const char *last = start;
    for (const char *at = start; at < end && (is_name_byte(*at) || strchr("./-", *at)); at++)
        if (*at == '/' && at + 1 < end && is_name_byte(at[1]))
            last = at + 1;
    return last;
}

static void write_text(const struct shortener *shortener, const char *at, const char *end,
                       unsigned lists, unsigned groups);

static void write_component(const struct shortener *shortener, const char *at, const char *end,
                            unsigned lists, unsigned groups)
{
    const char *group = identifier_end(at, end);
    /* Brackets with nothing before them hold a remark or a type, not arguments. */
    lists += group > at;
    buffer_append(shortener->out, at, (size_t)(group - at));
    while (group < end) {
        const char *closer = closer_of(group, end);
        buffer_append(shortener->out, group, 1);
        if (lists <= shortener->brevity.argument_depth && groups < DEEPEST_GROUP)
            write_text(shortener, group + 1, closer, lists, groups + 1);
        else if (closer > group + 1)
            buffer_puts(shortener->out, ELLIPSIS);
        /* A name that was cut off when it was read lacks its last brackets. */
        const char *lacking = *group == '<' ? ">" : *group == '(' ? ")" : "}";
        buffer_append(shortener->out, closer < end ? closer : lacking, 1);
        group = closer + (closer < end);
    }
}

static void write_text(const struct shortener *shortener, const char *at, const char *end,
                       unsigned lists, unsigned groups)
{
    unsigned scopes = lists ? 1 : shortener->brevity.scopes;
    for (const char *start = at; at < end;) {
        if (scopes == 1 && (at == start || strchr(" *[", at[-1])))
            at = skip_folders(at, end);
        if (component_end(at, end) == at) {
            buffer_append(shortener->out, at++, 1);
            continue;
        }
        for (const char *next = skip_scopes(at, end, scopes); next;) {
            at = component_end(next, end);
            write_component(shortener, next, at, lists, groups);
            next = next_component(next, end);
            buffer_puts(shortener->out, next ? "::" : "");
        }
    }
}

/* Steps over one character, and gives its width. */
static size_t take_character(const char **at)
{
    utf8proc_int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)*at, -1, &code);
    *at += size > 0 ? size : 1;
    return size > 1 ? (size_t)utf8proc_charwidth(code) : 1;
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    while (*text)
        width += take_character(&text);
    return width;
}

/* The field of "pool.shards[].lock", or the place of "bump, stats.c:5". */
static const char *last_part_of(const char *text)
{
    const char *part = text, *comma = NULL;
    for (const char *at = text; *at; at++) {
        comma = at[0] == ',' && at[1] == ' ' ? at : comma;
        part = at[1] && strchr(".: ", *at) ? at + 1 : part;
    }
    return comma ? comma : part;
}

static void cut_middle(struct buffer *out, const char *text, size_t columns)
{
    size_t left = width_of(text), room = columns - 1;
    size_t tail = min_u64(width_of(last_part_of(text)), room - columns / 3);
    const char *at = text, *head_end = text;
    for (size_t head = 0; left > tail;) {
        size_t width = take_character(&at);
        left -= width;
        head += width;
        head_end = head + tail <= room ? at : head_end;
    }
    buffer_append(out, text, (size_t)(head_end - text));
    buffer_puts(out, ELLIPSIS);
    buffer_puts(out, at);
}

/* What follows a Java package, which is told from "pool.shards." by its start: "com.shop.". */
static const char *skip_package(const char *name)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_";
    const char *at = name;
    unsigned parts = 0;
    for (size_t length; (length = strspn(at, letters)) && at[length] == '.'; parts++)
        at += length + 1;
    bool is_domain = strspn(name, letters) <= 3 || strncmp(name, "java", 4) == 0;
    return is_domain && parts > 1 && *at >= 'A' && *at <= 'Z' ? at : name;
}

const char *name_shorten(struct buffer *out, const char *name, size_t columns)
{
    struct buffer attempt = {0};
    name = width_of(name) > columns ? skip_package(name) : name;
    const char *best = name;
    for (size_t i = 0; i < COUNT_OF(brevities) && width_of(best) > columns; i++) {
        buffer_truncate(&attempt, 0);
        write_text(&(struct shortener){&attempt, brevities[i]}, name, name + strlen(name), 0, 0);
        best = buffer_text(&attempt);
    }
    if (width_of(best) <= columns)
        buffer_puts(out, best);
    else if (columns)
        cut_middle(out, best, columns);
    out->failed |= attempt.failed;
    buffer_free(&attempt);
    return buffer_text(out);
}
