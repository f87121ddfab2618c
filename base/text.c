#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

static size_t printable_length(const uint8_t *at, bool ascii_only)
{
    if (*at < 0x80)
        return *at >= 0x20 && *at != 0x7f;
    utf8proc_int32_t code = -1; /* stays so for a broken sequence */
    utf8proc_ssize_t length =
        ascii_only ? 0
                   : utf8proc_iterate(at, (utf8proc_ssize_t)strnlen((const char *)at, 4), &code);
    bool acts = code < 0xa0 || code == 0x200e || code == 0x200f ||
                (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return acts ? 0 : (size_t)length;
}

void text_append_printable(struct buffer *out, const char *text, bool ascii_only)
{
    const uint8_t *at = (const uint8_t *)text;
    while (*at) {
        const uint8_t *start = at;
        for (size_t length; (length = printable_length(at, ascii_only));)
            at += length;
        buffer_append(out, start, (size_t)(at - start));
        if (*at)
            buffer_printf(out, "\\x%02x", *at++);
    }
}

char *text_next_line(char **rest)
{
    char *line = *rest;
    if (!line)
        return NULL;
    if (text_starts_with(line, "\xef\xbb\xbf"))
        line += 3;
    while (isspace((unsigned char)*line))
        line++;
    char *end = line + strcspn(line, "\r\n");
    *rest = *end ? end + 1 : end;
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return *line ? line : NULL;
}

bool text_to_u64(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)*text))
        return false;
    bool hexadecimal = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    char *end;
    errno = 0;
    *value = strtoull(text, &end, hexadecimal ? 16 : 10);
    return !errno && !*end;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int text_compare(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : !a - !b;
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

bool text_has_word(const char *name, const char *words)
{
    for (size_t length; name && *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        for (const char *at = name; *at; at++) {
            bool starts = at == name || !isalpha((uint8_t)at[-1]) ||
                          (isupper((uint8_t)*at) && islower((uint8_t)at[-1]));
            if (starts && !strncasecmp(at, words, length) && !islower((uint8_t)at[length]))
                return true;
        }
    }
    return false;
}
