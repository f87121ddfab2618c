/*
 * Styled lines of text, laid out once and then shown on a stream, in the viewer or in HTML. All
 * text is made printable on the way in, so nothing in a page can act on a terminal.
 */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

enum style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_STRONG,
    STYLE_NAME,
    STYLE_BAD,
    STYLE_WARNING,
    STYLE_GOOD,
    STYLE_READ,
    STYLE_WRITE,
    STYLE_SHARED,
    STYLE_COUNT,
};

enum colour {
    INK_RED = 1,
    INK_GREEN,
    INK_YELLOW,
    INK_BLUE,
    INK_MAGENTA,
    INK_CYAN,
};

struct look {
    uint8_t ink; /* an ANSI colour, or 0 for the terminal's own */
    bool bold, faint;
};

enum glyph {
    GLYPH_RULE,
    GLYPH_DOT,
    GLYPH_BAR,
    GLYPH_CUT,
    GLYPH_FIELD_START,
    GLYPH_FIELD_END,
    GLYPH_UP,
    GLYPH_DOWN,
    GLYPH_LEVEL, /* the lowest of GLYPH_LEVELS bars of rising height */
    GLYPH_LEVELS = 8,
};

enum alignment {
    ALIGN_LEFT,
    ALIGN_RIGHT,
    ALIGN_NAME, /* left, and shortened as base/short_name.h does it */
};

/* Set `width` and `ascii`; the rest starts as zeros. */
struct page {
    unsigned width;
    bool ascii;
    bool is_dense; /* page_gap leaves no line */
    unsigned column;
    size_t line_count;
    enum style style;
    struct buffer text, draft, clean, scratch;
};

/* A stretch of one style within a line. */
struct styled_run {
    const char *text;
    size_t size;
    enum style style;
    bool ends_line;
};

struct look style_look(enum style style);
const char *page_glyph(const struct page *page, unsigned glyph);

void page_put(struct page *page, enum style style, const char *text);
void page_printf(struct page *page, enum style style, const char *format, ...) PRINTF_LIKE(3);
void page_repeat(struct page *page, enum style style, const char *text, unsigned times);
void page_pad_to(struct page *page, unsigned column);
/* Exactly `width` columns: padded, or cut with a mark. */
void page_fit(struct page *page, enum style style, const char *text, unsigned width,
              enum alignment alignment);
/* At most `width` columns. */
void page_put_name(struct page *page, enum style style, const char *name, unsigned width);
void page_end_line(struct page *page);
/* An empty line, which a page that is short of room does without. */
void page_gap(struct page *page);
/* Goes on from the current column, breaks between words, and ends the last line. */
void page_paragraph(struct page *page, enum style style, unsigned indent, const char *text);
/* A title, a rule across the page, and a note at its right end that may be NULL. */
void page_heading(struct page *page, enum style style, const char *title, const char *note);

/* An emptied buffer to compose text in; valid until the next call. */
struct buffer *page_draft(struct page *page);
/* The columns that `text` will take. */
unsigned page_measure(struct page *page, const char *text);
unsigned page_columns_left(const struct page *page);

/* Steps through the page's text; start with a zeroed run and `*at` at the start of a line. */
bool page_next_run(const char **at, struct styled_run *run);
/* The size in bytes of the character at `text`, which is valid UTF-8, and its columns. */
size_t character_at(const char *text, unsigned *columns);

/* Writes what the page holds and empties it. */
void page_flush(struct page *page, FILE *out, bool colour);
void page_clear(struct page *page);
bool page_failed(const struct page *page);
void page_free(struct page *page);
