/* How every form of the report opens: what was found, and what could not be seen. */
#pragma once

#include "c2c/analysis.h"
#include "report/page/page.h"

/* Each appends to `out` and returns the whole of its text, which may be empty. */
const char *say_headline(struct buffer *out, const struct analysis *analysis);
const char *say_account(struct buffer *out, const struct analysis *analysis);
const char *say_below_floor(struct buffer *out, const struct analysis *analysis);
const char *say_outcome(struct buffer *out, const struct analysis *analysis);
/* Leaves out the spot that say_outcome() blames, and those with less than `least` of the time. */
const char *say_blind_spot(struct buffer *out, const struct analysis *analysis,
                           enum blind_cause cause, double least);
enum style headline_style(const struct analysis *analysis);
