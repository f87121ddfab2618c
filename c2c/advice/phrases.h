/* What all sentences of advice are made with. */
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "naming/names.h"

enum {
    MOST_NAMES = 4,
};

/* Starts a sentence. */
static inline struct buffer *next_sentence(struct buffer *text)
{
    if (text->size)
        buffer_puts(text, " ");
    return text;
}

static inline void append_list(struct buffer *text, const char *const *names, size_t count)
{
    size_t listed = min_u64(count, MOST_NAMES);
    for (size_t i = 0; i < listed; i++)
        buffer_printf(text, "%s%s", !i ? "" : i + 1 == count ? " and " : ", ", names[i]);
    if (count > listed)
        buffer_printf(text, " and %zu more", count - listed);
}

static inline bool is_lock(const struct data_name *data)
{
    const char *type = data->field_type;
    return data->is_primitive && type &&
           (strcasestr(type, "mutex") || strcasestr(type, "lock") || strcasestr(type, "latch"));
}
