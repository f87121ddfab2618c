/* The line map and the timeline, as grids with a column for each byte or time slot. */
#include <inttypes.h>

#include "report/findings/line_map.h"
#include "report/findings/wording.h"
#include "report/html/html_parts.h"

enum {
    MOST_THREADS = 32,
};

static void start_row(struct html *html, enum style style, const char *label)
{
    fprintf(html->out, "\n<span class=%s>", html_class(style));
    html_text(html, label);
    fputs("</span>", html->out);
}

static void write_block(struct html *html, enum style style, uint32_t start, uint32_t end,
                        const char *text, const char *tooltip)
{
    fprintf(html->out, "<i class=%s style=\"grid-column:%" PRIu32 "/%" PRIu32 "\"",
            html_class(style), start + 2, end + 2);
    if (tooltip) {
        fputs(" title=\"", html->out);
        html_text(html, tooltip);
        fprintf(html->out, ": bytes %" PRIu32 " to %" PRIu32 "\"", start, end - 1);
    }
    fputs(">", html->out);
    html_text(html, text);
    fputs("</i>", html->out);
}

static void write_thread(struct html *html, const struct line_thread *thread, uint32_t line_size)
{
    static const enum style styles[] = {STYLE_PLAIN, STYLE_READ, STYLE_WRITE};
    static const char *const words[] = {NULL, "reads", "writes"}, *const letters[] = {"", "r", "W"};
    start_row(html, STYLE_PLAIN, say_thread(page_draft(&html->page), thread));
    for (uint32_t start = 0, end; start < line_size; start = end) {
        enum byte_use use = thread_use(thread, start, start + 1);
        for (end = start + 1; end < line_size && thread_use(thread, end, end + 1) == use;)
            end++;
        bool has_room = (end - start) * 16 >= line_size;
        write_block(html, styles[use], start, end, has_room ? words[use] : letters[use],
                    words[use]);
    }
}

static void write_shared(struct html *html, const struct line *line, uint32_t line_size)
{
    struct byte_set shared = shared_bytes(line, line_size);
    bool started = false;
    for (uint32_t start = 0, end; start < line_size; start = end + 1) {
        for (end = start; end < line_size && byte_set_has(&shared, end);)
            end++;
        if (end == start)
            continue;
        if (!started)
            start_row(html, STYLE_SHARED, "same bytes");
        started = true;
        write_block(html, STYLE_SHARED, start, end, "", "used by several threads");
    }
}

static void end_picture(struct html *html, const struct line *line)
{
    if (line->threads.count > MOST_THREADS)
        start_row(
            html, STYLE_FAINT,
            say_count(page_draft(&html->page), line->threads.count - MOST_THREADS, "more thread"));
    fputs("</div></div>\n", html->out);
}

void html_line_map(struct html *html, const struct line *line)
{
    uint32_t line_size = html->view->analysis->line_size;
    uint32_t step = line_size > 128 ? line_size / 16 : 8;
    fprintf(html->out, "<div class=wide><div class=map style=\"--n:%" PRIu32 "\">", line_size);
    buffer_printf(page_draft(&html->page), "0x%" PRIx64, line->address);
    start_row(html, STYLE_FAINT, buffer_text(&html->page.draft));
    for (uint32_t byte = 0; byte < line_size; byte += step)
        fprintf(html->out, "<small style=\"grid-column:span %" PRIu32 "\">%" PRIu32 "</small>",
                step, byte);
    struct map_field fields[MAX_LINE_SIZE];
    size_t count = line_fields(line, line_size, fields);
    if (count)
        start_row(html, STYLE_FAINT, "field");
    for (size_t i = 0; i < count; i++)
        write_block(html, STYLE_NAME, fields[i].offset, fields[i].end, fields[i].label,
                    fields[i].name);
    for (size_t i = 0; i < min_u64(line->threads.count, MOST_THREADS); i++)
        write_thread(html, &line->threads.items[i], line_size);
    write_shared(html, line, line_size);
    end_picture(html, line);
}

static void write_activity(struct html *html, const struct line_thread *thread)
{
    bool writes = thread_use(thread, 0, html->view->analysis->line_size) == BYTE_WRITTEN;
    start_row(html, STYLE_PLAIN, say_thread(page_draft(&html->page), thread));
    for (uint32_t start = 0, end; start < TIMELINE_SLOTS; start = end) {
        uint64_t active = bits_of(thread->active, start, start);
        for (end = start + 1; end < TIMELINE_SLOTS && bits_of(thread->active, end, end) == active;)
            end++;
        write_block(html,
                    !active  ? STYLE_PLAIN
                    : writes ? STYLE_WRITE
                             : STYLE_READ,
                    start, end, "", NULL);
    }
}

void html_timeline(struct html *html, const struct line *line)
{
    const struct analysis *analysis = html->view->analysis;
    if (analysis->last_time <= analysis->first_time)
        return;
    uint64_t peak = 1;
    for (size_t slot = 0; slot < TIMELINE_SLOTS; slot++)
        peak = max_u64(peak, line->timeline[slot]);
    fprintf(html->out, "<h3>Over time</h3><div class=wide><div class=map style=\"--n:%d\">",
            TIMELINE_SLOTS);
    start_row(html, STYLE_FAINT, "samples");
    fprintf(html->out, "<svg viewBox=\"0 0 %d 100\" preserveAspectRatio=none><path d=\"",
            TIMELINE_SLOTS);
    for (size_t slot = 0; slot < TIMELINE_SLOTS; slot++)
        if (line->timeline[slot])
            fprintf(html->out, "M%zu 100V%" PRIu64 "h.85V100z", slot,
                    98 - 98 * (uint64_t)line->timeline[slot] / peak);
    fputs("\"/></svg>", html->out);
    start_row(html, STYLE_FAINT, "time");
    fprintf(html->out, "<small>0</small><small class=number style=\"grid-column:3/-1\">%s</small>",
            say_duration(page_draft(&html->page), analysis->last_time - analysis->first_time));
    for (size_t i = 0; i < min_u64(line->threads.count, MOST_THREADS); i++)
        write_activity(html, &line->threads.items[i]);
    end_picture(html, line);
}
