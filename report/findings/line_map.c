#include "report/findings/line_map.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/findings/wording.h"

enum {
    INDENT = 2,
    LEAST_MARGIN = 16,
    WIDEST_MARGIN = 27,
    MOST_CELLS_PER_BYTE = 3,
    LABEL_ROWS = 4,
    CHART_ROWS = 4,
};

/* How bytes or time slots map to the page's columns. One of `cells` and `units` is 1. */
struct scale {
    unsigned margin, total, cells, units;
};

static struct scale choose_scale(const struct page *page, unsigned total)
{
    struct scale scale = {.margin = LEAST_MARGIN, .total = total, .cells = 1, .units = 1};
    unsigned room = page->width > 2 * LEAST_MARGIN ? page->width - LEAST_MARGIN : LEAST_MARGIN;
    while (total / scale.units > room)
        scale.units *= 2;
    while (scale.cells < MOST_CELLS_PER_BYTE && total * (scale.cells + 1) <= room)
        scale.cells++;
    scale.margin =
        (unsigned)min_u64(WIDEST_MARGIN, LEAST_MARGIN + room - total * scale.cells / scale.units);
    return scale;
}

static unsigned column_of(const struct scale *scale, unsigned unit)
{
    return scale->margin + unit * scale->cells / scale->units;
}

/* "pool.shards[3].lock" gives "[3].lock", "struct slot.count" gives "count". */
static const char *label_of(const char *name)
{
    const char *bracket = strrchr(name, '['), *dot = strrchr(name, '.'), *plus = strrchr(name, '+');
    if (strstr(name, " in "))
        return name;
    const char *component = strrchr(name, '%'), *subscripts = strrchr(name, '(');
    /* In Fortran, "m::lanes(3)%hits" gives "(3)%hits", and "/turns/lefts" gives "lefts". */
    if (!dot && subscripts && strchr("-0123456789", subscripts[1]))
        return subscripts;
    if (component || (name[0] == '/' && !plus))
        return (component ? component : strrchr(name, '/')) + 1;
    if (plus && text_starts_with(plus, "+0x"))
        return plus;
    if (bracket && bracket[1] != ']' && (!dot || dot < bracket || dot[-1] == ']'))
        return bracket;
    return dot && dot[1] ? dot + 1 : name;
}

size_t line_fields(const struct line *line, uint32_t line_size, struct map_field *fields)
{
    size_t count = 0;
    VEC_EACH (access, &line->accesses) {
        uint32_t taken = count ? fields[count - 1].end : 0;
        if (!access->data->field || access->offset < taken || access->offset >= line_size)
            continue;
        struct extent extent = access->data->field_extent;
        uint64_t before = line->address + access->offset - extent.start;
        struct map_field field = {access->offset,
                                  access->offset + (access->size ? access->size : 1),
                                  access->data->field, label_of(access->data->field)};
        if (before < extent.size) {
            field.offset -= (uint32_t)min_u64(before, access->offset - taken);
            field.end = access->offset + (uint32_t)min_u64(extent.size - before, line_size);
        }
        field.end = (uint32_t)min_u64(field.end, line_size);
        fields[count++] = field;
    }
    return count;
}

enum byte_use thread_use(const struct line_thread *thread, uint32_t offset, uint32_t end)
{
    enum byte_use use = BYTE_UNUSED;
    for (; offset < end; offset++) {
        if (byte_set_has(&thread->written, offset))
            return BYTE_WRITTEN;
        if (byte_set_has(&thread->read, offset))
            use = BYTE_READ;
    }
    return use;
}

struct byte_set shared_bytes(const struct line *line, uint32_t line_size)
{
    struct byte_set shared = {0};
    VEC_EACH (access, &line->accesses) {
        uint64_t end = min_u64(access->offset + max_u64(access->size, 1), line_size);
        for (uint32_t byte = access->offset; access->is_shared && byte < end; byte++)
            shared.words[byte / 64] |= BIT(byte % 64);
    }
    return shared;
}

static void show_margin(struct page *page, const struct scale *scale, enum style style,
                        const char *text)
{
    page_pad_to(page, INDENT);
    page_fit(page, style, text, scale->margin - INDENT - 1, ALIGN_LEFT);
    page_pad_to(page, scale->margin);
}

static void show_ruler(struct page *page, const struct scale *scale)
{
    show_margin(page, scale, STYLE_FAINT, "byte");
    for (unsigned byte = 0; byte < scale->total; byte += 8 * scale->units) {
        page_pad_to(page, column_of(scale, byte));
        page_printf(page, STYLE_FAINT, "%u", byte);
    }
    page_end_line(page);
}

static void show_label(struct page *page, const struct scale *scale, const struct map_field *field)
{
    unsigned end = column_of(scale, field->end), edge = column_of(scale, scale->total);
    page_pad_to(page, column_of(scale, field->offset));
    page_put(page, STYLE_FAINT, page_glyph(page, GLYPH_FIELD_START));
    unsigned room = (unsigned)max_u64(edge, page->width) - page->column;
    page_put_name(page, STYLE_NAME, field->label, room);
    if (page->column < end) {
        page_repeat(page, STYLE_FAINT, page_glyph(page, GLYPH_RULE), end - page->column - 1);
        page_put(page, STYLE_FAINT, page_glyph(page, GLYPH_FIELD_END));
    }
}

/* A label longer than its field pushes the next one to a further row. */
static void show_fields(struct page *page, const struct scale *scale, const struct line *line)
{
    struct map_field fields[MAX_LINE_SIZE];
    size_t count = line_fields(line, scale->total, fields);
    for (unsigned row = 0; count && row < LABEL_ROWS; row++) {
        size_t waiting = 0;
        show_margin(page, scale, STYLE_FAINT, row ? "" : "field");
        for (size_t i = 0; i < count; i++) {
            if (page->column <= column_of(scale, fields[i].offset))
                show_label(page, scale, &fields[i]);
            else
                fields[waiting++] = fields[i];
        }
        count = waiting;
        page_end_line(page);
    }
}

static void show_uses(struct page *page, const struct scale *scale, const char *label,
                      const struct line_thread *thread)
{
    static const enum style styles[] = {STYLE_FAINT, STYLE_READ, STYLE_WRITE};
    const char *marks[] = {page_glyph(page, GLYPH_DOT), "r", "W"};
    show_margin(page, scale, STYLE_PLAIN, label);
    for (unsigned byte = 0; byte < scale->total; byte += scale->units) {
        enum byte_use use = thread_use(thread, byte, byte + scale->units);
        page_repeat(page, styles[use], marks[use], scale->cells);
    }
    page_end_line(page);
}

static void show_shared(struct page *page, const struct scale *scale, const struct line *line)
{
    struct byte_set shared = shared_bytes(line, scale->total);
    for (unsigned byte = 0; byte < scale->total; byte++) {
        if (!byte_set_has(&shared, byte))
            continue;
        if (!page->column)
            show_margin(page, scale, STYLE_SHARED, "same bytes");
        page_pad_to(page, column_of(scale, byte));
        if (page->column == column_of(scale, byte))
            page_repeat(page, STYLE_SHARED, "^", scale->cells);
    }
    if (page->column)
        page_end_line(page);
}

/* Leaving out a single thread would save no room. */
static size_t threads_shown(const struct line *line, size_t most)
{
    return line->threads.count && line->threads.count - 1 > most ? most : line->threads.count;
}

static void show_rest(struct page *page, const struct scale *scale, const struct line *line,
                      size_t shown)
{
    if (shown == line->threads.count)
        return;
    struct line_thread rest = {0};
    for (size_t i = shown; i < line->threads.count; i++) {
        for (size_t word = 0; word < COUNT_OF(rest.read.words); word++) {
            rest.read.words[word] |= line->threads.items[i].read.words[word];
            rest.written.words[word] |= line->threads.items[i].written.words[word];
        }
    }
    show_uses(page, scale, say_count(page_draft(page), line->threads.count - shown, "other"),
              &rest);
}

static bool sizes_are_known(const struct line *line)
{
    VEC_EACH (access, &line->accesses)
        if (!access->size)
            return false;
    return true;
}

void show_line_map(struct page *page, const struct analysis *analysis, const struct line *line,
                   size_t most_threads)
{
    struct scale scale = choose_scale(page, analysis->line_size);
    size_t shown = threads_shown(line, most_threads);
    show_ruler(page, &scale);
    show_fields(page, &scale, line);
    for (size_t i = 0; i < shown; i++)
        show_uses(page, &scale, say_thread(page_draft(page), &line->threads.items[i]),
                  &line->threads.items[i]);
    show_rest(page, &scale, line, shown);
    show_shared(page, &scale, line);
    page_pad_to(page, scale.margin);
    page_put(page, STYLE_WRITE, "W");
    page_put(page, STYLE_FAINT, " writes, ");
    page_put(page, STYLE_READ, "r");
    page_printf(page, STYLE_FAINT, " only reads; the line at 0x%" PRIx64, line->address);
    page_end_line(page);
    if (!sizes_are_known(line))
        page_paragraph(page, STYLE_FAINT, scale.margin,
                       "Accesses of unknown size are marked by their first byte.");
}

static uint32_t samples_at(const struct line *line, unsigned slot, unsigned slots)
{
    uint32_t most = 0;
    for (unsigned i = slot; i < slot + slots; i++)
        most = line->timeline[i] > most ? line->timeline[i] : most;
    return most;
}

static void show_chart(struct page *page, const struct scale *scale, const struct line *line)
{
    uint64_t peak = max_u64(samples_at(line, 0, TIMELINE_SLOTS), 1);
    for (unsigned row = CHART_ROWS; row--;) {
        show_margin(page, scale, STYLE_FAINT, row ? "" : "samples");
        for (unsigned slot = 0; slot < TIMELINE_SLOTS; slot += scale->units) {
            uint64_t samples = samples_at(line, slot, scale->units), below = row * GLYPH_LEVELS;
            uint64_t height = (samples * CHART_ROWS * GLYPH_LEVELS + peak - 1) / peak;
            unsigned level = height > below ? (unsigned)min_u64(height - below, GLYPH_LEVELS) : 0;
            page_repeat(page, STYLE_NAME, level ? page_glyph(page, GLYPH_LEVEL + level - 1) : " ",
                        scale->cells);
        }
        page_end_line(page);
    }
}

void show_timeline(struct page *page, const struct analysis *analysis, const struct line *line,
                   size_t most_threads)
{
    if (analysis->last_time <= analysis->first_time) {
        page_paragraph(page, STYLE_FAINT, INDENT, "The samples of this recording carry no time.");
        return;
    }
    struct scale scale = choose_scale(page, TIMELINE_SLOTS);
    show_chart(page, &scale, line);
    show_margin(page, &scale, STYLE_FAINT, "time");
    page_put(page, STYLE_FAINT, "0");
    page_fit(page, STYLE_FAINT,
             say_duration(page_draft(page), analysis->last_time - analysis->first_time),
             column_of(&scale, TIMELINE_SLOTS) - page->column, ALIGN_RIGHT);
    page_end_line(page);
    for (size_t i = 0; i < min_u64(line->threads.count, most_threads); i++) {
        const struct line_thread *thread = &line->threads.items[i];
        show_margin(page, &scale, STYLE_PLAIN, say_thread(page_draft(page), thread));
        enum style style =
            thread_use(thread, 0, analysis->line_size) == BYTE_WRITTEN ? STYLE_WRITE : STYLE_READ;
        for (unsigned slot = 0; slot < TIMELINE_SLOTS; slot += scale.units) {
            bool active = bits_of(thread->active, slot, slot + scale.units - 1);
            page_repeat(page, active ? style : STYLE_FAINT,
                        page_glyph(page, active ? GLYPH_BAR : GLYPH_DOT), scale.cells);
        }
        page_end_line(page);
    }
}
