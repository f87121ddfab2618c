/* Fast hashes that are the same in every run. Not cryptographic. */
#pragma once

#include "base/cursor.h"

static inline uint64_t hash_u64(uint64_t value)
{
    value = (value ^ (value >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    value = (value ^ (value >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return value ^ (value >> 32);
}

static inline uint64_t hash_combine(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 29);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = size;
    for (; size >= 8; size -= 8, at += 8)
        hash = hash_combine(hash, load_u64(at));
    for (; size; size--, at++)
        hash = hash_combine(hash, *at);
    return hash_u64(hash);
}

static inline uint64_t hash_string(const char *text)
{
    return hash_bytes(text, strlen(text));
}
