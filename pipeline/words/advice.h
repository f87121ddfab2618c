/* Advice as sentences and declarations, made last and from its edits. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "c2c/analysis.h"

/* Fills the summary, notes and code of a finding that advise() has seen. False without memory. */
bool word_advice(struct finding *finding, uint32_t line_size, struct arena *arena);

/* False unless the finding is one in the objects of Java or Python. */
bool word_runtime_advice(const struct finding *finding, uint32_t line_size, struct buffer *summary,
                         struct buffer *notes, struct buffer *code);

void declare_edit(const struct edit *edit, struct buffer *code);

/* "it is packed, so ..." */
const char *obstacle_reason(enum obstacle obstacle);
