/*
 * The words that text, viewer and HTML share. Each say_ function appends to `out` and returns the
 * whole of its text, which is not yet escaped.
 */
#pragma once

#include "c2c/analysis.h"
#include "report/page/page.h"

const char *verdict_label(enum verdict verdict);
const char *verdict_meaning(enum verdict verdict);
enum style verdict_style(enum verdict verdict);
/* What a share is a share of: "CPU time". */
const char *basis_label(const struct analysis *analysis);

const char *say_number(struct buffer *out, uint64_t number);
/* "1 thread", "4,096 threads". */
const char *say_count(struct buffer *out, uint64_t count, const char *noun);
const char *say_share(struct buffer *out, double share);
const char *say_duration(struct buffer *out, uint64_t nanoseconds);
const char *say_ids(struct buffer *out, id_span ids);
const char *say_thread(struct buffer *out, const struct line_thread *thread);
/* "bump, stats.c:5", or as much of it as is known. */
const char *say_place(struct buffer *out, const struct code_name *code, uint64_t ip);

const char *say_evidence(struct buffer *out, const struct analysis *analysis);

const char *say_title(struct buffer *out, const struct analysis *analysis,
                      const struct finding *finding);
const char *say_cost(struct buffer *out, const struct analysis *analysis, double share);
/* "the global pool (struct pool), declared at pool.c:8" */
void say_object(struct buffer *out, const struct data_name *name, unsigned name_width);
const char *say_data(struct buffer *out, const struct finding *finding, const struct line *line,
                     unsigned name_width);
const char *say_basis(struct buffer *out, const struct finding *finding);
/* Which of the user's calls led to the accesses, with their shares; or nothing. */
const char *say_callers(struct buffer *out, const struct finding *finding, bool in_full);
/* What the advice removes and adds; nothing if that is not known. */
const char *say_effect(struct buffer *out, const struct advice *advice);
