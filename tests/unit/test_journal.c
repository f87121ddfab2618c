/* What goes into a journal comes out of it. */
#include "c2c/scan/journal.h"
#include "support/random.h"
#include "support/unit.h"

enum {
    ENTRIES = 30000, /* several pages */
};

/* Changes of every length, from none to a whole word. */
static void change(struct journal_entry *entry, uint64_t *seed)
{
    for (unsigned i = 0; i < JOURNAL_WORDS; i++) {
        uint64_t bits = random_below(seed, 65);
        entry->words[i] ^= bits ? random_next(seed) >> (64 - bits) : 0;
    }
}

static void entries_come_back_in_order(void **state)
{
    (void)state;
    struct journal journal = {0};
    struct journal_entry entry = {0};
    uint64_t seed = 1;
    assert_null(journal_read(&journal));
    for (unsigned i = 0; i < ENTRIES; i++) {
        change(&entry, &seed);
        assert_true(journal_write(&journal, &entry));
    }
    entry = (struct journal_entry){0};
    seed = 1;
    for (unsigned i = 0; i < ENTRIES; i++) {
        change(&entry, &seed);
        const struct journal_entry *read = journal_read(&journal);
        assert_non_null(read);
        assert_memory_equal(read, &entry, sizeof entry);
    }
    assert_null(journal_read(&journal));
    assert_int_equal(journal.bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(entries_come_back_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
