/*
 * Growing bytes or text, always followed by a NUL. When memory runs out `failed` is set and stays
 * set, so a writer appends freely and checks once. All zeros is an empty buffer.
 */
#pragma once

#include "base/util.h"

struct buffer {
    char *bytes;
    size_t size, capacity;
    bool failed;
};

/* Appends `size` zero bytes and returns them, or NULL. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* Integers in this machine's byte order. */
void buffer_u8(struct buffer *buffer, uint8_t value);
void buffer_u16(struct buffer *buffer, uint16_t value);
void buffer_u32(struct buffer *buffer, uint32_t value);
void buffer_u64(struct buffer *buffer, uint64_t value);
/* Pads with zeros to a multiple of `alignment`, a power of two. */
void buffer_align(struct buffer *buffer, size_t alignment);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
void buffer_truncate(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);
