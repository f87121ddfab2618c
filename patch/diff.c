/* Splices as a unified diff, in the form that both git apply and patch -p1 take. */
#include "patch/tree.h"

enum {
    CONTEXT = 3,
};

/* Whole lines of a file, and those that take their place. */
struct line_change {
    const char *start, *end;
    size_t new_start, new_end; /* in the new text of all changes */
};

typedef VEC(struct line_change) change_list;

static int order_splices(const void *first, const void *second)
{
    const struct splice *a = first, *b = second;
    if (a->file != b->file)
        return strcmp(a->file->path, b->file->path);
    if (a->offset != b->offset || a->rank != b->rank)
        return a->offset != b->offset ? compare_u64(a->offset, b->offset)
                                      : compare_u64(a->rank, b->rank);
    return a->yields != b->yields ? a->yields - b->yields : compare_u64(a->number, b->number);
}

static const char *line_start(const char *text, const char *at)
{
    const char *before = memrchr(text, '\n', (size_t)(at - text));
    return before ? before + 1 : text;
}

static const char *next_line(const char *at)
{
    at += strcspn(at, "\n");
    return at + (*at != '\0');
}

static size_t count_lines(const char *at, const char *end)
{
    size_t count = 0;
    for (; at < end; count++) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        at = line_end ? line_end + 1 : end;
    }
    return count;
}

/* A line that is only added leaves its neighbours out of the change. */
static void trim(struct line_change *change, const char *text)
{
    while (change->start < change->end) {
        size_t first = (size_t)(next_line(change->start) - change->start);
        const char *last = line_start(change->start, change->end - 1);
        size_t size = (size_t)(change->end - last), room = change->new_end - change->new_start;
        if (first <= room && change->start[first - 1] == '\n' &&
            !memcmp(change->start, text + change->new_start, first)) {
            change->start += first;
            change->new_start += first;
        } else if (size < room && text[change->new_end - size - 1] == '\n' &&
                   !memcmp(last, text + change->new_end - size, size)) {
            change->end = last;
            change->new_end -= size;
        } else {
            break;
        }
    }
}

static bool apply(const struct splice *splice, const struct splice *end, change_list *changes,
                  struct buffer *text)
{
    const char *old = splice->file->text.bytes;
    const struct splice *previous = NULL;
    while (splice < end) {
        const char *at = line_start(old, old + splice->offset);
        struct line_change change = {at, next_line(at), text->size, 0};
        for (; splice < end && (old + splice->offset < change.end || !*change.end);
             previous = splice++) {
            if (old + splice->offset < at ||
                (previous && previous->offset == splice->offset && previous->rank == splice->rank))
                continue;
            buffer_append(text, at, (size_t)(old + splice->offset - at));
            buffer_puts(text, splice->text);
            at = old + splice->offset + splice->removed;
            change.end = next_line(at);
        }
        buffer_append(text, at, (size_t)(change.end - at));
        change.new_end = text->size;
        if (text->failed)
            return false;
        trim(&change, text->bytes);
        if (!VEC_PUSH(changes, change))
            return false;
    }
    return true;
}

static void write_lines(struct buffer *diff, char sign, const char *at, const char *end)
{
    while (at < end) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        buffer_append(diff, &sign, 1);
        buffer_append(diff, at, (size_t)((line_end ? line_end : end) - at));
        buffer_puts(diff, line_end ? "\n" : "\n\\ No newline at end of file\n");
        at = line_end ? line_end + 1 : end;
    }
}

/* A path with anything but plain characters is quoted as in C; one with spaces ends with a tab. */
static void write_path(struct buffer *diff, const char *mark, char side, const char *path)
{
    bool is_plain = true;
    for (const char *at = path; *at; at++)
        is_plain &= *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
    buffer_printf(diff, "%s %s%c/", mark, is_plain ? "" : "\"", side);
    for (const char *at = path; *at; at++) {
        if (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
            buffer_append(diff, at, 1);
        else
            buffer_printf(diff, "\\%03o", (uint8_t)*at);
    }
    buffer_puts(diff, !is_plain ? "\"\n" : strchr(path, ' ') ? "\t\n" : "\n");
}

static void write_hunks(const char *old, const change_list *changes, const char *text,
                        struct buffer *diff)
{
    const struct line_change *end = changes->items + changes->count;
    const char *counted = old;
    size_t old_line = 1, shift = 0;
    for (const struct line_change *first = changes->items, *last; first < end; first = last + 1) {
        for (last = first;
             last + 1 < end && count_lines(last->end, last[1].start) <= (size_t)2 * CONTEXT;)
            last++;
        const char *from = first->start, *to = last->end;
        for (int i = 0; i < CONTEXT; i++) {
            from = from > old ? line_start(old, from - 1) : from;
            to = next_line(to);
        }
        size_t old_count = count_lines(from, to), new_count = old_count;
        for (const struct line_change *change = first; change <= last; change++)
            new_count += count_lines(text + change->new_start, text + change->new_end) -
                         count_lines(change->start, change->end);
        old_line += count_lines(counted, from);
        counted = from;
        buffer_printf(diff, "@@ -%zu,%zu +%zu,%zu @@\n", old_line, old_count, old_line + shift,
                      new_count);
        shift += new_count - old_count;
        for (const struct line_change *change = first, *run; change <= last; change = run) {
            write_lines(diff, ' ', from, change->start);
            for (run = change + 1; run <= last && run->start == run[-1].end;)
                run++;
            from = run[-1].end;
            write_lines(diff, '-', change->start, from);
            for (; change < run; change++)
                write_lines(diff, '+', text + change->new_start, text + change->new_end);
        }
        write_lines(diff, ' ', from, to);
    }
}

bool patch_write(struct patch *patch, struct buffer *diff)
{
    VEC_SORT(&patch->splices, order_splices);
    for (size_t first = 0, next = 0; first < patch->splices.count && !patch->failed; first = next) {
        const struct splice *splices = patch->splices.items;
        const struct source_file *file = splices[first].file;
        change_list changes = {0};
        struct buffer text = {0};
        while (next < patch->splices.count && splices[next].file == file)
            next++;
        patch->failed = !apply(splices + first, splices + next, &changes, &text);
        write_path(diff, "---", 'a', file->path);
        write_path(diff, "+++", 'b', file->path);
        if (changes.count)
            write_hunks(file->text.bytes, &changes, text.bytes, diff);
        VEC_FREE(&changes);
        buffer_free(&text);
    }
    return !patch->failed && !diff->failed;
}
