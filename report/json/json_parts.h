/* The entries of the JSON report's lists. Each function fills the object `to`. */
#pragma once

#include "c2c/compare/digest.h"
#include "report/json/json_builder.h"

/* The main counts, and "statistics": every count, or only those that are not 0. */
void json_counts(struct json_builder *b, json_object *to, const struct counts *counts,
                 bool with_zeros);
void json_finding(struct json_builder *b, json_object *to, const struct finding *finding);
void json_line(struct json_builder *b, json_object *to, const struct line *line,
               uint32_t line_size);
void json_hint(struct json_builder *b, json_object *to, const struct hint *hint);
void json_rollup(struct json_builder *b, json_object *to, const struct rollup *rollup);
void json_wait(struct json_builder *b, json_object *to, const struct wait *wait);
void json_digest_time(struct json_builder *b, json_object *parent, const char *key,
                      const struct digest_time *time);
