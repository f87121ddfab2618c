/* A function as rows of instructions or of source lines, with their costs; for text and viewer. */
#pragma once

#include "pipeline/profile/listing.h"
#include "report/page/page.h"
#include "report/profile/sources.h"
#include "report/view.h"

struct code_row {
    enum {
        ROW_INSTRUCTION,
        ROW_SOURCE_ABOVE, /* the line of the instruction that follows */
        ROW_SOURCE_LINE,
    } kind;
    uint32_t index; /* into the listing; for a source line, its number less one */
};

struct line_cost {
    struct code_cost cost;
    const struct shown_insn *first; /* of its instructions, or NULL */
    struct contention contention;   /* in any function, and in the libraries that it calls */
};

struct code_sheet {
    const struct analysis *analysis;
    const struct metric *metric; /* NULL without costs */
    uint64_t whole_cost;
    struct function_listing listing;
    struct source_texts sources;
    size_t chosen;                    /* the instruction that it was opened at */
    const struct code_name *code;     /* of that; never NULL */
    const struct source_text *source; /* of that; or NULL */
    VEC(struct line_cost) line_costs; /* of `source`, by line */

    bool shows_source, has_source_beside;
    unsigned width;
    VEC(struct code_row) rows;
    bool failed; /* for want of memory */
};

/* `profile` may be NULL. It, the scope's namer and the analysis must outlive the sheet. */
void code_sheet_open(struct code_sheet *sheet, const struct profile_scope *scope,
                     const struct view *view, const struct profile *profile,
                     const struct code_place *place);
void code_sheet_free(struct code_sheet *sheet);
/* Makes the rows. Gives none where there is no source or no code; the heading then says why. */
void code_sheet_lay_out(struct code_sheet *sheet, bool shows_source, unsigned width);

/* The row of an instruction, or of its source line. */
size_t code_sheet_row_of(const struct code_sheet *sheet, size_t insn);
/* The instruction of a row, or the first of its line; or NULL. */
const struct shown_insn *code_sheet_insn(const struct code_sheet *sheet, size_t row);
/* The instruction with the most own cost, or else with the most under its call. */
size_t code_sheet_hottest(const struct code_sheet *sheet);
/* Marks another instruction, and takes its file as the source. */
void code_sheet_choose(struct code_sheet *sheet, size_t insn);

/* What is missing or has changed, if anything. */
void show_sheet_trouble(struct page *page, const struct code_sheet *sheet);
/* The function and its cost, that trouble, and the titles of the columns. */
void show_sheet_heading(struct page *page, const struct code_sheet *sheet);
/* One line, without its end. */
void show_sheet_row(struct page *page, struct code_sheet *sheet, size_t row);
