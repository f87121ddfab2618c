#include "report/profile/code.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/findings/wording.h"
#include "report/profile/tables.h"

enum {
    TAB_WIDTH = 8,
    INSTRUCTION_WIDTH = 34,
    FIELD_WIDTH = 46,
    LEAST_FIELD_WIDTH = 20,
    LEAST_WIDTH_BESIDE = 150,
};

static const struct source_text *source_at(struct code_sheet *sheet, const struct shown_insn *insn)
{
    struct code_place place = {sheet->listing.place.pid, sheet->listing.place.time, insn->ip};
    if (!insn->code->own.file || !insn->code->own.line)
        return NULL;
    const struct source_text *text = source_text_of(&sheet->sources, insn->code->own.file, &place);
    sheet->failed |= !text;
    return text;
}

/* The line's own cost is that of the innermost frame in the file; its total, that of any. */
static void add_to_lines(struct code_sheet *sheet, const struct shown_insn *insn)
{
    bool is_innermost = true;
    VEC_EACH (frame, &insn->code->frames) {
        if (text_compare(frame->file, sheet->source->content.recorded) != 0 || !frame->line ||
            frame->line > sheet->line_costs.count)
            continue;
        bool is_repeated = false;
        for (const struct code_frame *inner = insn->code->frames.items; inner < frame; inner++)
            is_repeated |= inner->line == frame->line && !text_compare(inner->file, frame->file);
        struct line_cost *line = &sheet->line_costs.items[frame->line - 1];
        code_cost_add(&line->cost, (struct code_cost){is_innermost ? insn->cost.own : 0,
                                                      is_repeated ? 0 : insn->cost.total});
        line->first = line->first ? line->first : insn;
        is_innermost = false;
    }
}

static void mark_contended_lines(struct code_sheet *sheet)
{
    VEC_EACH (line, &sheet->analysis->lines) {
        VEC_EACH (access, &(*line)->accesses) {
            const struct code_frame *own = &access_own_code(access)->own;
            if (own->line && own->line <= sheet->line_costs.count &&
                !text_compare(own->file, sheet->source->content.recorded))
                contention_add(&sheet->line_costs.items[own->line - 1].contention, access);
        }
    }
}

void code_sheet_choose(struct code_sheet *sheet, size_t insn)
{
    sheet->chosen = insn;
    sheet->line_costs.count = sheet->width = 0;
    if (insn >= sheet->listing.insns.count)
        return;
    sheet->code = sheet->listing.insns.items[insn].code;
    sheet->source = source_at(sheet, &sheet->listing.insns.items[insn]);
    if (!sheet->source || sheet->source->fit == SOURCE_DIFFERS)
        return;
    while (!sheet->failed && sheet->line_costs.count < sheet->source->content.lines.count)
        sheet->failed |= !VEC_PUSH(&sheet->line_costs, (struct line_cost){0});
    VEC_EACH (each, &sheet->listing.insns)
        add_to_lines(sheet, each);
    mark_contended_lines(sheet);
}

void code_sheet_open(struct code_sheet *sheet, const struct profile_scope *scope,
                     const struct view *view, const struct profile *profile,
                     const struct code_place *place)
{
    static const struct code_name nameless;
    bool has_costs = profile && profile->scan.samples;
    *sheet = (struct code_sheet){.analysis = view->analysis,
                                 .metric = has_costs ? &profile->metric : NULL,
                                 .whole_cost = has_costs ? profile->scan.cost : 0,
                                 .sources = {.patch = view->patch, .namer = scope->namer},
                                 .code = &nameless};
    sheet->failed = !listing_make(scope, view->analysis, profile, place, &sheet->listing);
    if (sheet->failed)
        listing_free(&sheet->listing);
    code_sheet_choose(sheet, listing_index(&sheet->listing, place->ip));
}

void code_sheet_free(struct code_sheet *sheet)
{
    listing_free(&sheet->listing);
    source_texts_free(&sheet->sources);
    VEC_FREE(&sheet->line_costs);
    VEC_FREE(&sheet->rows);
    *sheet = (struct code_sheet){0};
}

static bool starts_line(const struct function_listing *listing, size_t index)
{
    const struct code_frame *own = &listing->insns.items[index].code->own;
    const struct code_frame *before = index ? &listing->insns.items[index - 1].code->own : NULL;
    return own->file && own->line &&
           (!before || before->line != own->line || text_compare(before->file, own->file) != 0);
}

void code_sheet_lay_out(struct code_sheet *sheet, bool shows_source, unsigned width)
{
    const struct function_listing *listing = &sheet->listing;
    bool ok = true;
    sheet->shows_source = shows_source;
    sheet->width = width;
    sheet->has_source_beside = width >= LEAST_WIDTH_BESIDE;
    sheet->rows.count = 0;
    for (uint32_t i = 0; shows_source && sheet->source && i < sheet->source->content.lines.count;
         i++)
        ok = ok && VEC_PUSH(&sheet->rows, (struct code_row){ROW_SOURCE_LINE, i});
    for (uint32_t i = 0; !shows_source && i < listing->insns.count; i++) {
        if (!sheet->has_source_beside && starts_line(listing, i))
            ok = ok && VEC_PUSH(&sheet->rows, (struct code_row){ROW_SOURCE_ABOVE, i});
        ok = ok && VEC_PUSH(&sheet->rows, (struct code_row){ROW_INSTRUCTION, i});
    }
    sheet->failed |= !ok;
}

size_t code_sheet_row_of(const struct code_sheet *sheet, size_t insn)
{
    for (size_t row = 0; !sheet->shows_source && row < sheet->rows.count; row++)
        if (sheet->rows.items[row].kind == ROW_INSTRUCTION && sheet->rows.items[row].index == insn)
            return row;
    if (!sheet->line_costs.count || insn >= sheet->listing.insns.count)
        return 0;
    const struct code_name *code = sheet->listing.insns.items[insn].code;
    VEC_EACH (frame, &code->frames)
        if (frame->line && !text_compare(frame->file, sheet->source->content.recorded))
            return min_u64(frame->line, sheet->line_costs.count) - 1;
    return 0;
}

const struct shown_insn *code_sheet_insn(const struct code_sheet *sheet, size_t row)
{
    if (row >= sheet->rows.count)
        return NULL;
    if (sheet->rows.items[row].kind != ROW_SOURCE_LINE)
        return &sheet->listing.insns.items[sheet->rows.items[row].index];
    return row < sheet->line_costs.count ? sheet->line_costs.items[row].first : NULL;
}

size_t code_sheet_hottest(const struct code_sheet *sheet)
{
    const struct shown_insn *insns = sheet->listing.insns.items;
    size_t best = sheet->chosen;
    for (size_t i = 0; i < sheet->listing.insns.count; i++)
        if (insns[i].cost.own != insns[best].cost.own
                ? insns[i].cost.own > insns[best].cost.own
                : insns[i].cost.total > insns[best].cost.total)
            best = i;
    return best;
}

/* Inside a library the user wants their own call, not the library's debug package. */
static void say_no_source(struct buffer *out, const struct code_sheet *sheet)
{
    const struct code_name *code = sheet->code;
    const char *binary = code->binary ? code->binary : "an unknown binary";
    if (code->is_library && !(sheet->source && sheet->source->content.lines.count))
        buffer_printf(out,
                      "This code is a library's, in %s, and its source is not here. Your own "
                      "line is among its callers, which 'auxc2c record -g' records.",
                      binary);
    else if (sheet->source)
        buffer_printf(out,
                      "The source file %s cannot be read here. --source-root DIR says where "
                      "the sources are.",
                      code->own.file);
    else if (code->lack)
        buffer_printf(out, "No source line is known for this code. %s.", code->lack);
    else
        buffer_printf(out, "No source line is known for this code in %s.", binary);
}

void show_sheet_trouble(struct page *page, const struct code_sheet *sheet)
{
    struct buffer *text = page_draft(page);
    const struct source_text *source = sheet->source;
    if (!sheet->shows_source && !sheet->listing.has_decoder)
        buffer_puts(text,
                    "Only x86 and AArch64 code is disassembled; these are the sampled addresses.");
    else if (!sheet->shows_source && !sheet->listing.has_code)
        buffer_printf(text, "The code of %s is not to be had here. %s",
                      sheet->listing.name.binary ? sheet->listing.name.binary : "this address",
                      text_compare(sheet->listing.name.binary, "[kernel]")
                          ? "--symfs DIR says where the binaries are."
                          : "--vmlinux FILE gives it.");
    else if (sheet->shows_source && !sheet->rows.count)
        say_no_source(text, sheet);
    else if (source && source->fit == SOURCE_DIFFERS)
        buffer_printf(text,
                      "%s has changed since the build, so no line is marked; it was line %" PRIu32
                      ". --source-root DIR can give the sources as they were.",
                      text_base_name(source->path), sheet->code->own.line);
    else if (source && source->fit == SOURCE_IS_NEWER)
        buffer_printf(text, "%s was modified after the build, though its lines still fit.",
                      text_base_name(source->path));
    if (text->size)
        page_paragraph(page, STYLE_WARNING, 1, buffer_text(text));
}

static bool has_totals(const struct code_sheet *sheet)
{
    return sheet->listing.cost.total > sheet->listing.cost.own;
}

void show_sheet_heading(struct page *page, const struct code_sheet *sheet)
{
    const struct function_listing *listing = &sheet->listing;
    char note[96] = "";
    if (sheet->metric) {
        struct buffer *text = page_draft(page);
        say_share(text, cost_share(listing->cost.own, sheet->whole_cost));
        if (has_totals(sheet)) {
            buffer_puts(text, " own, ");
            say_share(text, cost_share(listing->cost.total, sheet->whole_cost));
        }
        snprintf(note, sizeof note, "%s of %.30s", buffer_text(text), sheet->metric->unit);
    }
    page_heading(page, STYLE_NAME, say_function(page_draft(page), &listing->name),
                 *note ? note : NULL);
    show_sheet_trouble(page, sheet);
    if (!sheet->rows.count)
        return;
    if (listing->cost.total)
        page_printf(page, STYLE_FAINT, "%*s%*s", PERCENT_WIDTH, "Own",
                    has_totals(sheet) ? PERCENT_WIDTH : 0, has_totals(sheet) ? "Total" : "");
    page_put(page, STYLE_FAINT, "   ");
    page_put_name(page, STYLE_FAINT, sheet->shows_source ? sheet->source->path : "Instructions",
                  page_columns_left(page));
    page_end_line(page);
}

static void put_costs(struct page *page, const struct code_sheet *sheet, struct code_cost cost)
{
    if (sheet->listing.cost.total)
        put_percent(page, cost.own, sheet->listing.cost.own);
    if (has_totals(sheet))
        put_percent(page, cost.total, sheet->listing.cost.total);
}

static void put_marker(struct page *page, bool is_chosen, const struct access *access)
{
    page_put(page, access && access->writes ? STYLE_WRITE : STYLE_READ,
             is_chosen ? " > "
             : access  ? " * "
                       : "   ");
}

static const char *without_tabs(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '\t')
            buffer_printf(out, "%*s", (int)(TAB_WIDTH - out->size % TAB_WIDTH), "");
        else
            buffer_append(out, text, 1);
    }
    return buffer_text(out);
}

static void put_field(struct page *page, const struct code_sheet *sheet, const char *field,
                      struct contention contention, unsigned column)
{
    page_pad_to(page, (unsigned)max_u64(page->column + 2, column));
    unsigned end = column ? page->column + FIELD_WIDTH - 2 : page->width;
    double share = cost_share(contention.cost, sheet->analysis->total_cost);
    if (contention.access)
        page_printf(page, STYLE_BAD, "%s contended%s", say_share(page_draft(page), share),
                    *field ? ": " : "");
    page_put_name(page, STYLE_NAME, field,
                  (unsigned)max_u64(end - min_u64(page->column, end), LEAST_FIELD_WIDTH));
}

static void put_source_of(struct page *page, struct code_sheet *sheet,
                          const struct shown_insn *insn)
{
    const struct source_text *source = source_at(sheet, insn);
    const char *line = source ? source_text_line(source, insn->code->own.line) : NULL;
    page_put(page, STYLE_FAINT, insn->code->source);
    page_put(page, STYLE_PLAIN, "  ");
    if (line)
        page_put(page, STYLE_GOOD, without_tabs(page_draft(page), line + strspn(line, " \t")));
    else if (insn->code->frames.count > 1 && insn->code->own.function)
        page_put(page, STYLE_FAINT, insn->code->own.function);
}

static void put_instruction(struct page *page, struct code_sheet *sheet, size_t index)
{
    const struct function_listing *listing = &sheet->listing;
    const struct shown_insn *insn = &listing->insns.items[index];
    bool jumps_within =
        insn->target - listing->insns.items[0].ip <=
        listing->insns.items[listing->insns.count - 1].ip - listing->insns.items[0].ip;
    put_costs(page, sheet, insn->cost);
    put_marker(page, index == sheet->chosen, insn->contention.access);
    page_printf(page, STYLE_FAINT, "%" PRIx64 " ", insn->ip - listing->extent.bias);
    page_put(page, STYLE_FAINT,
             !jumps_within ? " "
                           : page_glyph(page, insn->target > insn->ip ? GLYPH_DOWN : GLYPH_UP));
    unsigned start = page->column;
    page_put(page, index == sheet->chosen ? STYLE_STRONG : STYLE_PLAIN, insn->text);
    const char *field = listing_field(&sheet->listing, sheet->sources.namer, index);
    if (insn->contention.access || (*field && !strstr(insn->text, field)))
        put_field(page, sheet, field, insn->contention,
                  sheet->has_source_beside ? start + INSTRUCTION_WIDTH : 0);
    if (sheet->has_source_beside && starts_line(listing, index)) {
        page_pad_to(page,
                    (unsigned)max_u64(page->column + 2, start + INSTRUCTION_WIDTH + FIELD_WIDTH));
        put_source_of(page, sheet, insn);
    }
}

static void put_source_line(struct page *page, struct code_sheet *sheet, size_t index)
{
    bool fits = index < sheet->line_costs.count;
    struct line_cost line = fits ? sheet->line_costs.items[index] : (struct line_cost){0};
    const struct access *access = line.contention.access;
    bool is_chosen = fits && index + 1 == sheet->code->own.line;
    put_costs(page, sheet, line.cost);
    put_marker(page, is_chosen, access);
    page_printf(page, STYLE_FAINT, "%4zu  ", index + 1);
    page_put(page, is_chosen ? STYLE_STRONG : STYLE_PLAIN,
             without_tabs(page_draft(page), sheet->source->content.lines.items[index]));
    if (access)
        put_field(page, sheet, access->data->field ? access->data->field : "", line.contention, 0);
}

void show_sheet_row(struct page *page, struct code_sheet *sheet, size_t row)
{
    struct code_row at = sheet->rows.items[row];
    if (at.kind == ROW_INSTRUCTION) {
        put_instruction(page, sheet, at.index);
    } else if (at.kind == ROW_SOURCE_LINE) {
        put_source_line(page, sheet, at.index);
    } else {
        put_costs(page, sheet, (struct code_cost){0});
        page_put(page, STYLE_PLAIN, " ");
        put_source_of(page, sheet, &sheet->listing.insns.items[at.index]);
    }
}
