/* Text from outside: names that must not act on a terminal, and files that people type. */
#pragma once

#include "base/buffer.h"

/*
 * Appends `text` as valid UTF-8 with nothing a terminal acts on: control characters, direction
 * overrides and broken sequences become \xNN. With `ascii_only`, so does all that is not ASCII.
 */
void text_append_printable(struct buffer *out, const char *text, bool ascii_only);

/*
 * Returns the next line of `*rest` that is not blank, or NULL. It cuts the text in place, and
 * drops a byte-order mark, white space at both ends, and LF, CRLF or CR line ends.
 */
char *text_next_line(char **rest);

/* A whole string as a number: decimal, or hexadecimal after 0x. */
bool text_to_u64(const char *text, uint64_t *value);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Whether a name has one of the words, between marks or in camel case. They have spaces between. */
bool text_has_word(const char *name, const char *words);
/* What follows the last slash. */
const char *text_base_name(const char *path);
/* strcmp that accepts NULL, which sorts last. */
int text_compare(const char *a, const char *b);
/* "" or "s". */
const char *text_plural(uint64_t count);
