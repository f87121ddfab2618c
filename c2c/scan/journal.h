/*
 * A compact copy of a scan's accesses. Reading it again costs a tenth of unpacking and decoding
 * their ticks again. One per thread.
 */
#pragma once

#include "base/vec.h"

/* What gathering needs of an access, as words. */
enum journal_word {
    JOURNAL_TIME,
    JOURNAL_TASK,
    JOURNAL_CPU,
    JOURNAL_CHAIN,
    JOURNAL_BLOCK,
    JOURNAL_MEMORY,
    JOURNAL_IP,
    JOURNAL_ADDRESS,
    JOURNAL_COST,
    JOURNAL_SHAPE,
    JOURNAL_WORDS,
};

struct journal_entry {
    uint64_t words[JOURNAL_WORDS];
};

struct journal_page;

/* All zeros is an empty journal. */
struct journal {
    struct journal_page *first, *last;
    struct journal_entry written, read; /* an entry is kept as its difference from the one before */
    size_t read_at;
    size_t bytes;
};

/* False without memory. */
bool journal_write(struct journal *journal, const struct journal_entry *entry);
/* The oldest entry, which lasts until the next call, or NULL. Frees what has been read. */
const struct journal_entry *journal_read(struct journal *journal);
void journal_free(struct journal *journal);
