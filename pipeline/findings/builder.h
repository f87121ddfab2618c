/* Makes the parts of an analysis. Running out of memory sets `failed`, to be checked once. */
#pragma once

#include "base/id_list.h"
#include "c2c/describe/examine.h"

struct builder {
    struct arena *arena;
    struct examination *exam;
    const contact_list *contacts;
    id_list ids;     /* scratch, for builder_add_id() and builder_take_ids() */
    wait_list waits; /* all that were found, for keep_waits() */
    bool failed;
};

void *builder_array(struct builder *builder, size_t count, size_t item_size);
void *builder_copy(struct builder *builder, const void *items, size_t count, size_t item_size);
/* Never NULL. */
const char *builder_text(struct builder *builder, const struct buffer *text);
/* Leaves out UNKNOWN_ID. */
void builder_add_id(struct builder *builder, uint32_t id);
void builder_add_cpus(struct builder *builder, const struct row *row);
id_span builder_take_ids(struct builder *builder);

/* Stores a copy of a VEC in a SPAN. */
#define BUILDER_KEEP(builder, span, vec)                                                           \
    ((span)->items = builder_copy(builder, (vec)->items, (vec)->count, sizeof *(vec)->items),      \
     (span)->count = (span)->items ? (vec)->count : 0)

double share_of_cost(const struct survey *survey, uint64_t cost);

/* line.c: the examined line, for showing, as `builder->contacts` judges it. NULL without memory. */
struct line *build_line(struct builder *builder, enum verdict verdict);
/* accesses.c: fills `accesses` and `objects`, and each use's `access`. */
void build_accesses(struct builder *builder, struct line *line);
void latencies_add_row(struct latencies *latencies, const struct row *row);
