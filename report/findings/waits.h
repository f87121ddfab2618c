/* Lock waits and spinning, in the words that text, viewer and HTML share. */
#pragma once

#include "report/page/page.h"
#include "report/view.h"

/* Each appends to `out` and returns the whole of its text, which may be empty. */

/* "Threads waited 0.9 s for locks, 45% of their time." */
const char *say_waits(struct buffer *out, const struct analysis *analysis);
/* With `is_brief`, a report that has findings leaves out that nobody watched. */
const char *say_unknown_waits(struct buffer *out, const struct analysis *analysis, bool is_brief);
const char *say_minor_waits(struct buffer *out, const struct analysis *analysis);
const char *say_wait_title(struct buffer *out, const struct wait *wait);
const char *say_wait_cost(struct buffer *out, const struct wait *wait);

/* One line each, without its end. Parties count as in wait_party_at(). */
void put_wait_row(struct page *page, const struct wait *wait);
void put_party_row(struct page *page, const struct wait *wait, size_t index);

void show_wait_heading(struct page *page, const struct wait *wait);
void show_wait_body(struct page *page, const struct view *view, const struct wait *wait,
                    bool in_full);
/* Explains the first `most`, and lists the rest. */
void show_waits(struct page *page, const struct view *view, size_t most);
