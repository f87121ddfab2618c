/* An entry is three bits for each word, and then as many of the word's changed bytes as they say.
 */
#include "c2c/scan/journal.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"

enum {
    PAGE_BYTES = 255 << 10,
    LONGEST_ENTRY = sizeof(uint32_t) + sizeof(struct journal_entry),
    LENGTH_BITS = 3,
    WHOLE_WORD = 7, /* stands for eight bytes */
};

_Static_assert(JOURNAL_WORDS <= 32 / LENGTH_BITS, "the lengths share 32 bits");

struct journal_page {
    struct journal_page *next;
    size_t size;
    uint8_t bytes[PAGE_BYTES];
};

static bool add_page(struct journal *journal)
{
    struct journal_page *page = malloc(sizeof *page);
    if (!page)
        return false;
    page->next = NULL;
    page->size = 0;
    *(journal->last ? &journal->last->next : &journal->first) = page;
    journal->last = page;
    journal->bytes += sizeof *page;
    return true;
}

bool journal_write(struct journal *journal, const struct journal_entry *entry)
{
    static const uint8_t codes[] = {0, 1, 2, 3, 4, 5, 6, WHOLE_WORD, WHOLE_WORD};
    if ((!journal->last || journal->last->size > PAGE_BYTES - LONGEST_ENTRY) && !add_page(journal))
        return false;
    uint8_t *start = journal->last->bytes + journal->last->size, *at = start + sizeof(uint32_t);
    uint32_t lengths = 0;
#pragma GCC unroll 10
    for (unsigned i = 0; i < JOURNAL_WORDS; i++) {
        uint64_t change = entry->words[i] ^ journal->written.words[i], bytes = htole64(change);
        uint32_t code = codes[(70 - __builtin_clzll(change | 1) + (change != 0)) / 8];
        memcpy(at, &bytes, sizeof bytes);
        at += code + (code == WHOLE_WORD);
        lengths |= code << LENGTH_BITS * i;
    }
    memcpy(start, &lengths, sizeof lengths);
    journal->last->size += (size_t)(at - start);
    journal->written = *entry;
    return true;
}

static void drop_page(struct journal *journal)
{
    struct journal_page *next = journal->first->next;
    free(journal->first);
    journal->first = next;
    journal->read_at = 0;
}

const struct journal_entry *journal_read(struct journal *journal)
{
    static const uint64_t masks[] = {0,           BIT(8) - 1,  BIT(16) - 1, BIT(24) - 1,
                                     BIT(32) - 1, BIT(40) - 1, BIT(48) - 1, UINT64_MAX};
    if (journal->first && journal->read_at == journal->first->size)
        drop_page(journal);
    if (!journal->first) {
        journal_free(journal);
        return NULL;
    }
    const uint8_t *start = journal->first->bytes + journal->read_at, *at = start + sizeof(uint32_t);
    uint32_t lengths = load_u32(start);
#pragma GCC unroll 10
    for (unsigned i = 0; i < JOURNAL_WORDS; i++) {
        uint32_t code = lengths >> LENGTH_BITS * i & WHOLE_WORD;
        journal->read.words[i] ^= le64toh(load_u64(at)) & masks[code];
        at += code + (code == WHOLE_WORD);
    }
    journal->read_at += (size_t)(at - start);
    return &journal->read;
}

void journal_free(struct journal *journal)
{
    while (journal->first)
        drop_page(journal);
    *journal = (struct journal){0};
}
