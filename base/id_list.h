/* Sets of CPUs, pids or tids, and the kernel's way of writing them: "0-3,8". */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

/* Ascending and without repeats. All zeros is empty; free with VEC_FREE. */
typedef VEC(uint32_t) id_list;

/* Adds the ids in `text`. False if it is malformed, an id reaches `limit`, or memory runs out. */
bool id_list_parse(id_list *list, const char *text, uint32_t limit);
/* Restores the order after ids were pushed. */
void id_list_normalise(id_list *list);
bool ids_contain(const uint32_t *ids, size_t count, uint32_t id);
void ids_format(struct buffer *out, const uint32_t *ids, size_t count);
