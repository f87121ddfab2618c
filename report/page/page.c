#include "report/page/page.h"

#include <stdarg.h>
#include <string.h>
#include <utf8proc.h>
#include <wchar.h>

#include "base/short_name.h"
#include "base/text.h"

/* In a page's text, this and a letter change the style. Printable text never holds it. */
#define STYLE_MARK "\001"

struct look style_look(enum style style)
{
    static const struct look looks[STYLE_COUNT] = {
        [STYLE_FAINT] = {.faint = true},
        [STYLE_STRONG] = {.bold = true},
        [STYLE_NAME] = {.ink = INK_CYAN},
        [STYLE_BAD] = {.ink = INK_RED, .bold = true},
        [STYLE_WARNING] = {.ink = INK_YELLOW, .bold = true},
        [STYLE_GOOD] = {.ink = INK_GREEN, .bold = true},
        [STYLE_READ] = {.ink = INK_GREEN},
        [STYLE_WRITE] = {.ink = INK_RED},
        [STYLE_SHARED] = {.ink = INK_MAGENTA, .bold = true},
    };
    return looks[style];
}

const char *page_glyph(const struct page *page, unsigned glyph)
{
    static const char *const glyphs[GLYPH_LEVEL + GLYPH_LEVELS][2] = {
        {"─", "-"}, {"·", "."}, {"■", "#"}, {ELLIPSIS, "~"}, {"┌", "["}, {"┐", "]"},
        {"↑", "^"}, {"↓", "v"}, {"▁", "_"}, {"▂", ":"},      {"▃", "-"}, {"▄", "="},
        {"▅", "+"}, {"▆", "*"}, {"▇", "%"}, {"█", "#"},
    };
    return glyphs[glyph][page->ascii];
}

size_t character_at(const char *text, unsigned *columns)
{
    *columns = 1;
    if ((uint8_t)*text < 0x80)
        return 1;
    utf8proc_int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, -1, &code);
    int width = wcwidth((wchar_t)code); /* as curses counts */
    if (width >= 0)
        *columns = (unsigned)width;
    return size > 0 ? (size_t)size : 1;
}

static unsigned columns_of(const char *text, size_t size)
{
    unsigned total = 0, columns;
    for (size_t at = 0; at < size; total += columns)
        at += character_at(text + at, &columns);
    return total;
}

/* How many bytes of the text fit in `width` columns. */
static size_t bytes_within(const char *text, size_t size, unsigned width)
{
    size_t at = 0;
    while (at < size) {
        unsigned columns;
        size_t step = character_at(text + at, &columns);
        if (columns > width)
            break;
        width -= columns;
        at += step;
    }
    return at;
}

static const char *clean(struct page *page, const char *text)
{
    buffer_truncate(&page->clean, 0);
    text = text ? text : "";
    for (const char *mark; page->ascii && (mark = strstr(text, ELLIPSIS));
         text = mark + strlen(ELLIPSIS)) {
        struct buffer before = {0};
        buffer_append(&before, text, (size_t)(mark - text));
        buffer_puts(&before, page_glyph(page, GLYPH_CUT));
        text_append_printable(&page->clean, buffer_text(&before), true);
        page->clean.failed |= before.failed;
        buffer_free(&before);
    }
    text_append_printable(&page->clean, text, page->ascii);
    return buffer_text(&page->clean);
}

static void append(struct page *page, enum style style, const char *text, size_t size)
{
    if (size && style != page->style) {
        const char mark[] = {STYLE_MARK[0], (char)('a' + style)};
        buffer_append(&page->text, mark, sizeof mark);
        page->style = style;
    }
    buffer_append(&page->text, text, size);
    page->column += columns_of(text, size);
}

void page_put(struct page *page, enum style style, const char *text)
{
    text = clean(page, text);
    append(page, style, text, page->clean.size);
}

void page_printf(struct page *page, enum style style, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    page_put(page, style, text);
}

void page_repeat(struct page *page, enum style style, const char *text, unsigned times)
{
    for (text = clean(page, text); times; times--)
        append(page, style, text, page->clean.size);
}

void page_pad_to(struct page *page, unsigned column)
{
    while (page->column < column)
        append(page, STYLE_PLAIN, " ", 1);
}

/* Leaves the text in `clean`, shortened if it is too wide, and gives its width. */
static unsigned measure_name(struct page *page, const char *name, unsigned width)
{
    unsigned needed = page_measure(page, name);
    if (needed <= width)
        return needed;
    buffer_truncate(&page->scratch, 0);
    return page_measure(page, name_shorten(&page->scratch, buffer_text(&page->clean), width));
}

static void append_within(struct page *page, enum style style, unsigned needed, unsigned width)
{
    const char *text = buffer_text(&page->clean), *cut = page_glyph(page, GLYPH_CUT);
    if (needed <= width) {
        append(page, style, text, page->clean.size);
    } else if (width) {
        append(page, style, text, bytes_within(text, page->clean.size, width - 1));
        append(page, style, cut, strlen(cut));
    }
}

void page_put_name(struct page *page, enum style style, const char *name, unsigned width)
{
    append_within(page, style, measure_name(page, name, width), width);
}

void page_fit(struct page *page, enum style style, const char *text, unsigned width,
              enum alignment alignment)
{
    unsigned end = page->column + width;
    unsigned needed =
        alignment == ALIGN_NAME ? measure_name(page, text, width) : page_measure(page, text);
    if (alignment == ALIGN_RIGHT && needed < width)
        page_pad_to(page, end - needed);
    append_within(page, style, needed, width);
    page_pad_to(page, end);
}

void page_end_line(struct page *page)
{
    const char *text = page->text.bytes;
    size_t size = page->text.size;
    while (size && (text[size - 1] == ' ' || (size > 1 && text[size - 2] == STYLE_MARK[0])))
        size -= text[size - 1] == ' ' ? 1 : 2;
    buffer_truncate(&page->text, size);
    buffer_puts(&page->text, "\n");
    page->column = 0;
    page->style = STYLE_PLAIN;
    page->line_count++;
}

void page_gap(struct page *page)
{
    if (!page->is_dense)
        page_end_line(page);
}

void page_paragraph(struct page *page, enum style style, unsigned indent, const char *text)
{
    enum {
        LEAST_ROOM = 20,
        READABLE_WIDTH = 110
    };
    unsigned width = (unsigned)max_u64(min_u64(page->width, READABLE_WIDTH), indent + LEAST_ROOM);
    page_pad_to(page, indent);
    bool spaced = true;
    for (const char *word = clean(page, text); *word; word += strspn(word, " ")) {
        size_t size = strcspn(word, " ");
        if (page->column > indent && page->column + !spaced + columns_of(word, size) > width) {
            page_end_line(page);
            page_pad_to(page, indent);
        } else if (!spaced) {
            append(page, style, " ", 1);
        }
        size = bytes_within(word, size, width - indent);
        append(page, style, word, size);
        word += size;
        spaced = false;
    }
    page_end_line(page);
}

void page_heading(struct page *page, enum style style, const char *title, const char *note)
{
    unsigned note_width = note ? page_measure(page, note) + 1 : 0;
    unsigned room = page->width > note_width + 16 ? page->width - note_width - 3 : 13;
    page_put_name(page, style, title, room);
    page_put(page, STYLE_PLAIN, " ");
    page_repeat(page, STYLE_FAINT, page_glyph(page, GLYPH_RULE), room + 3 - page->column);
    if (note)
        page_printf(page, STYLE_STRONG, " %s", note);
    page_end_line(page);
}

struct buffer *page_draft(struct page *page)
{
    buffer_truncate(&page->draft, 0);
    return &page->draft;
}

unsigned page_measure(struct page *page, const char *text)
{
    text = clean(page, text);
    return columns_of(text, page->clean.size);
}

unsigned page_columns_left(const struct page *page)
{
    return page->width > page->column ? page->width - page->column : 0;
}

bool page_next_run(const char **at, struct styled_run *run)
{
    if (!**at)
        return false;
    if (run->ends_line)
        run->style = STYLE_PLAIN;
    if (**at == STYLE_MARK[0]) {
        run->style = (enum style)((*at)[1] - 'a');
        *at += 2;
    }
    run->text = *at;
    run->size = strcspn(*at, STYLE_MARK "\n");
    run->ends_line = run->text[run->size] == '\n';
    *at += run->size + run->ends_line;
    return true;
}

void page_flush(struct page *page, FILE *out, bool colour)
{
    const char *at = buffer_text(&page->text);
    for (struct styled_run run = {0}; page_next_run(&at, &run);) {
        struct look look = style_look(run.style);
        bool styled = colour && run.style != STYLE_PLAIN;
        if (styled)
            fprintf(out, "\033[%d;%dm", look.faint ? 2 : look.bold, look.ink ? 30 + look.ink : 39);
        fwrite(run.text, 1, run.size, out);
        fprintf(out, "%s%s", styled ? "\033[0m" : "", run.ends_line ? "\n" : "");
    }
    page_clear(page);
}

void page_clear(struct page *page)
{
    buffer_truncate(&page->text, 0);
    page->column = 0;
    page->line_count = 0;
    page->style = STYLE_PLAIN;
}

bool page_failed(const struct page *page)
{
    return page->text.failed || page->draft.failed || page->clean.failed || page->scratch.failed;
}

void page_free(struct page *page)
{
    buffer_free(&page->text);
    buffer_free(&page->draft);
    buffer_free(&page->clean);
    buffer_free(&page->scratch);
}
