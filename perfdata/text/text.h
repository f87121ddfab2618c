/* What the parts of perf_text.h share. */
#pragma once

#include "perfdata/layout.h"

/* Up to a NUL or `size` bytes, made printable. */
void put_file_text(struct buffer *out, const uint8_t *text, size_t size);
/* Appends ", name = value" for each member that is not zero. */
void put_attr(struct buffer *out, const struct event_attr *attr);
