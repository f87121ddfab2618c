#include "report/profile/sources.h"

#include <sys/stat.h>

#include "base/text.h"

/* LF, CRLF and CR all end a line, as they do for compilers. */
static bool split_lines(struct source_text *text, struct arena *arena)
{
    VEC(char *) lines = {0};
    char *at = text->bytes.bytes;
    bool ok = true;
    for (at += text_starts_with(at, "\xef\xbb\xbf") ? 3 : 0; ok && *at;) {
        ok = VEC_PUSH(&lines, at);
        char *end = at + strcspn(at, "\r\n");
        at = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
    }
    if (ok && lines.count)
        ok = (text->content.lines.items =
                  arena_copy(arena, lines.items, lines.count, sizeof *lines.items));
    text->content.lines.count = ok ? lines.count : 0;
    VEC_FREE(&lines);
    return ok;
}

const struct source_text *source_text_of(struct source_texts *texts, const char *recorded,
                                         const struct code_place *place)
{
    for (size_t i = 0; i < texts->files.count; i++)
        if (strcmp(texts->files.items[i]->content.recorded, recorded) == 0)
            return texts->files.items[i];
    struct source_text *text = ARENA_NEW(&texts->arena, struct source_text);
    struct stat status;
    if (!text || !VEC_PUSH(&texts->files, text))
        return NULL;
    text->content.recorded = recorded;
    text->path = patch_source_path(texts->patch, recorded);
    if (!read_source(texts->patch, text->path, &text->bytes))
        return text;
    /* A copy or a checkout elsewhere is as new as the day on which it was made. */
    if (strcmp(text->path, recorded) == 0 && stat(text->path, &status) == 0)
        text->content.modified = status.st_mtime;
    if (!split_lines(text, &texts->arena))
        return NULL;
    text->fit = namer_source_fit(texts->namer, place->pid, place->time, place->ip, &text->content);
    return text;
}

const char *source_text_line(const struct source_text *text, uint32_t number)
{
    return text->fit != SOURCE_DIFFERS && number && number <= text->content.lines.count
               ? text->content.lines.items[number - 1]
               : NULL;
}

void source_texts_free(struct source_texts *texts)
{
    VEC_EACH (text, &texts->files)
        buffer_free(&(*text)->bytes);
    VEC_FREE(&texts->files);
    arena_free(&texts->arena);
}
