#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/vec.h"

/* The bytes are not set yet. */
static void *claim(struct buffer *buffer, size_t size)
{
    size_t wanted = add_saturating(buffer->size + 1, size);
    if (buffer->failed ||
        (wanted > buffer->capacity && !vec_grow(&buffer->bytes, &buffer->capacity, wanted, 1))) {
        buffer->failed = true;
        return NULL;
    }
    buffer->size += size;
    buffer->bytes[buffer->size] = '\0';
    return buffer->bytes + buffer->size - size;
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
    void *added = claim(buffer, size);
    return added ? memset(added, 0, size) : NULL;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    void *added = claim(buffer, size);
    if (added && size)
        memcpy(added, bytes, size);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *added = length < 0 ? NULL : buffer_extend(buffer, (size_t)length);
    if (added) {
        va_start(arguments, format);
        vsnprintf(added, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
}

void buffer_u8(struct buffer *buffer, uint8_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_u16(struct buffer *buffer, uint16_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_u32(struct buffer *buffer, uint32_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_u64(struct buffer *buffer, uint64_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_align(struct buffer *buffer, size_t alignment)
{
    buffer_extend(buffer, align_up(buffer->size, alignment) - buffer->size);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->bytes[size] = '\0';
    }
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
