#include <string.h>

#include "report/findings/sections.h"

enum {
    TAB_WIDTH = 4,
};

static void show_diff(struct page *page, const char *diff)
{
    while (*diff) {
        size_t size = strcspn(diff, "\n");
        struct buffer *line = page_draft(page);
        for (size_t i = 0; i < size - (size && diff[size - 1] == '\r'); i++) {
            if (diff[i] == '\t' && i)
                buffer_printf(line, "%*s", (int)(TAB_WIDTH - (line->size - 1) % TAB_WIDTH), "");
            else
                buffer_append(line, diff + i, 1);
        }
        enum style style = *diff == '+'   ? STYLE_GOOD
                           : *diff == '-' ? STYLE_BAD
                           : *diff == '@' ? STYLE_FAINT
                                          : STYLE_PLAIN;
        page_put(page, style, buffer_text(line));
        page_end_line(page);
        diff += size + (diff[size] == '\n');
    }
}

bool show_patch(struct page *page, const struct view *view, const struct finding *finding)
{
    if (!view->patch || !finding->advice.edits.count)
        return false;
    struct buffer why = {0}, diff = {0};
    patch_reset(view->patch);
    size_t made = patch_add(view->patch, finding, &why);
    page->text.failed |= !patch_write(view->patch, &diff);
    show_diff(page, buffer_text(&diff));
    struct buffer *text = page_draft(page);
    if (why.size)
        buffer_printf(text, "%s: %s. ", made ? "Left out" : "No patch", buffer_text(&why));
    if (made)
        buffer_printf(text, "To apply it: auxc2c fix --finding %s | git apply", finding->id);
    page_paragraph(page, made ? STYLE_FAINT : STYLE_PLAIN, 0, buffer_text(text));
    buffer_free(&why);
    buffer_free(&diff);
    return true;
}
