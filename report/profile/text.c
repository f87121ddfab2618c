#include "report/profile/text.h"

enum {
    BRIEF_FUNCTIONS = 10,
    USUAL_ROWS = 20,
    FUNCTIONS_WITH_CALLS = 5,
    USUAL_CALLS = 8,
};

static size_t rows_for(const struct view *view, size_t usual)
{
    return view->top ? view->top : view->show_all ? SIZE_MAX : usual;
}

static void show_rest(struct page *page, size_t count, size_t shown)
{
    if (count <= shown)
        return;
    page_printf(page, STYLE_FAINT, "  and %zu more, which --top N or --show-all lists",
                count - shown);
    page_end_line(page);
}

static void show_memory(struct page *page, const struct view *view)
{
    const struct memory_profile *memory = view->memory;
    size_t count = min_u64(memory->data.count, rows_for(view, USUAL_ROWS));
    page_end_line(page);
    page_paragraph(page, STYLE_STRONG, 0, say_memory_profile(page_draft(page), memory));
    put_memory_titles(page, "Served by", NULL);
    page_end_line(page);
    show_levels(page, memory->levels, memory->scan.cost);
    page_end_line(page);
    put_memory_titles(page, "Data", "Mostly in");
    page_end_line(page);
    for (size_t i = 0; i < count; i++) {
        put_data(page, memory, &memory->data.items[i], &memory->data.items[i].sum);
        page_end_line(page);
    }
    show_rest(page, memory->data.count, count);
}

void show_profile(struct page *page, const struct view *view, bool is_brief)
{
    const struct profile *profile = view->profile;
    size_t count =
        min_u64(profile->functions.count, rows_for(view, is_brief ? BRIEF_FUNCTIONS : USUAL_ROWS));
    page_paragraph(page, STYLE_STRONG, 0, say_profile(page_draft(page), profile));
    if (count)
        show_function_titles(page, profile, false);
    for (size_t i = 0; i < count; i++) {
        put_function(page, profile, &profile->functions.items[i]);
        page_end_line(page);
    }
    show_rest(page, profile->functions.count, count);
    if (is_brief)
        return;
    for (size_t i = 0;
         profile->has_callers && i < min_u64(count, rows_for(view, FUNCTIONS_WITH_CALLS)); i++) {
        page_end_line(page);
        show_calls(page, profile, &profile->functions.items[i],
                   view->show_all ? SIZE_MAX : USUAL_CALLS);
    }
    if (view->memory && view->memory->scan.samples)
        show_memory(page, view);
}

/* Of the source, only the lines that cost something. */
static void show_sheet(struct page *page, struct code_sheet *sheet, bool shows_source)
{
    code_sheet_lay_out(sheet, shows_source, page->width);
    show_sheet_heading(page, sheet);
    for (size_t row = 0; row < sheet->rows.count; row++) {
        if (shows_source &&
            (row >= sheet->line_costs.count || !sheet->line_costs.items[row].cost.total))
            continue;
        show_sheet_row(page, sheet, row);
        page_end_line(page);
    }
}

static bool show_annotated(struct page *page, const struct profile_scope *scope,
                           const struct view *view, const char *name)
{
    bool ok = true;
    VEC_EACH (function, &view->profile->functions) {
        if (strcmp(function->name.name, name) != 0)
            continue;
        struct code_sheet sheet;
        code_sheet_open(&sheet, scope, view, view->profile, &function->place);
        code_sheet_choose(&sheet, code_sheet_hottest(&sheet));
        if (page->line_count)
            page_end_line(page);
        if (!sheet.source || sheet.source->fit != SOURCE_DIFFERS) {
            show_sheet(page, &sheet, true);
            page_end_line(page);
        }
        show_sheet(page, &sheet, false);
        ok &= !sheet.failed;
        code_sheet_free(&sheet);
    }
    return ok;
}

bool report_profile(FILE *out, const struct profile_scope *scope, const struct view *view,
                    const char *annotated, const struct text_format *format, struct error *error)
{
    struct page page = {.width = format->width, .ascii = format->ascii};
    bool done = !annotated || show_annotated(&page, scope, view, annotated);
    if (!annotated)
        show_profile(&page, view, false);
    page_flush(&page, out, format->colour);
    done = done && !page_failed(&page);
    page_free(&page);
    return done || FAIL_MEMORY(error);
}
