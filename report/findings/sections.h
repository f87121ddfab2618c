/* The parts of a report, each written onto a page. Text, viewer and HTML arrange them. */
#pragma once

#include "report/page/page.h"
#include "report/view.h"

/* What was found and on what evidence, or what finding nothing means. */
void show_headline(struct page *page, const struct analysis *analysis, bool is_brief);
void show_finding_heading(struct page *page, const struct analysis *analysis,
                          const struct finding *finding);
/* What is wrong, where, and what to do, with the picture of one of the finding's lines. */
void show_finding_body(struct page *page, const struct view *view, const struct line *line,
                       bool in_full);
/* Fills an empty page with heading and body, leaving out what says least until they fit `rows`. */
void show_finding_within(struct page *page, const struct view *view, const struct finding *finding,
                         size_t rows);
void show_labelled(struct page *page, enum style style, const char *label, const char *text);
void show_code(struct page *page, const char *code, unsigned indent);
void show_advice(struct page *page, const struct advice *advice);
/* The finding's diff against the source root, and what it leaves out. False if it shows nothing. */
bool show_patch(struct page *page, const struct view *view, const struct finding *finding);
void show_hints(struct page *page, const struct analysis *analysis, size_t most);
/* "Write to stats.sent in send, net.c:20" */
const char *say_access(struct buffer *title, const struct access *access);
void show_access_heading(struct page *page, const struct access *access);
/* Who takes the line from whom, by thread and by node. */
void show_rivals(struct page *page, const struct line *line);

/* Trace event information, the shared lines' totals, and how the tables were made. */
void show_statistics(struct page *page, const struct view *view, bool with_zeros);
/* The line table and the pareto of perf c2c. With `out`, the page is flushed as it grows. */
bool show_line_tables(struct page *page, const struct view *view, FILE *out, bool colour);
