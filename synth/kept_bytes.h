/* Records twice over: as they were, and with no more of the program's data than has been asked for.
 */
#pragma once

#include "perfdata/sample.h"

struct kept_bytes {
    const uint8_t *original;
    uint8_t *kept;
};

static inline uint8_t *kept_place(const struct kept_bytes *bytes, const uint8_t *original)
{
    return bytes->kept + (original - bytes->original);
}

/* Brings back those bytes of an original word in which `bits` has any. Its others become zero. */
static inline void keep_word(const struct kept_bytes *bytes, const uint8_t *word, uint64_t bits)
{
    uint64_t mask = 0, value = load_u64(kept_place(bytes, word));
    for (unsigned shift = 0; shift < 64; shift += 8)
        mask |= (bits >> shift & 0xff) ? UINT64_C(0xff) << shift : 0;
    if (!mask)
        return;
    value = (value == REMOVED_WORD ? 0 : value & ~mask) | (load_u64(word) & mask);
    memcpy(kept_place(bytes, word), &value, sizeof value);
}
