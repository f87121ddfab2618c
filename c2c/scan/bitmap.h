/* 2^bits flags, addressed by the hash of a key. It may say yes wrongly, but never no. */
#pragma once

#include <stdlib.h>

#include "base/pages.h"
#include "c2c/scan/locator.h"

struct key_bitmap {
    uint64_t *words;
    unsigned bits;
};

/* The least power of two that reaches `wanted`, as an exponent from `least` to `most`. */
static inline unsigned bits_for(uint64_t wanted, unsigned least, unsigned most)
{
    while (least < most && BIT(least) < wanted)
        least++;
    return least;
}

static inline bool key_bitmap_init(struct key_bitmap *bitmap, unsigned bits)
{
    *bitmap = (struct key_bitmap){pages_zeroed(BIT(bits) / 8), bits};
    return bitmap->words;
}

static inline void key_bitmap_set_slot(struct key_bitmap *bitmap, size_t slot)
{
    bitmap->words[slot / 64] |= BIT(slot % 64);
}

static inline bool key_bitmap_has_slot(const struct key_bitmap *bitmap, size_t slot)
{
    return bitmap->words[slot / 64] >> (slot % 64) & 1;
}

static inline bool key_bitmap_has(const struct key_bitmap *bitmap, uint64_t key)
{
    return key_bitmap_has_slot(bitmap, key_slot(key, bitmap->bits));
}
