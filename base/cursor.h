/*
 * Reads untrusted bytes. A read past the end yields zeros and sets `failed`, which stays set,
 * so a parser reads a whole structure and checks once.
 */
#pragma once

#include <string.h>

#include "base/util.h"

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool swap; /* the bytes are in the other byte order */
    bool failed;
};

/* Unaligned loads in this machine's byte order. */
static inline uint16_t load_u16(const void *bytes)
{
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint32_t load_u32(const void *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint64_t load_u64(const void *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = bytes;
    return (struct cursor){.at = start, .end = size ? start + size : start};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (UNLIKELY(cursor->failed || size > cursor_left(cursor))) {
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *bytes = cursor->at;
    if (size)
        cursor->at += size;
    return bytes;
}

/* The next `count` items, or NULL; safe against a count that overflows. */
static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, size_t each)
{
    uint64_t size;
    return cursor_take(cursor, __builtin_mul_overflow(count, each, &size) ? UINT64_MAX : size);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 1);
    return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 2);
    uint16_t value = bytes ? load_u16(bytes) : 0;
    return cursor->swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 4);
    uint32_t value = bytes ? load_u32(bytes) : 0;
    return cursor->swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 8);
    uint64_t value = bytes ? load_u64(bytes) : 0;
    return cursor->swap ? __builtin_bswap64(value) : value;
}

/* Bits beyond the 64th are dropped. Also passes over a signed number. */
static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
    uint64_t value = 0;
    for (uint64_t shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = cursor_u8(cursor);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
    }
    return value;
}
