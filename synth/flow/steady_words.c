#include "synth/flow/steady_words.h"

#include <stdlib.h>

#include "symbols/binary/offset_table.h"

enum {
    STORE_SLOTS = 1 << 18,
    /* Stores to globals nearly all have known addresses. Elsewhere, many go unseen. */
    LEAST_GLOBAL_SIGHTINGS = 2,
    LEAST_OTHER_SIGHTINGS = 4,
};

struct word_key {
    uint64_t address, pid;
};

struct sighted_word {
    struct word_key key;
    uint64_t value, first_time, last_time, count;
    bool varies;
};

bool steady_words_init(struct steady_words *words)
{
    words->sightings = TABLE_OF(struct sighted_word, struct word_key);
    words->last_stores = calloc(STORE_SLOTS, sizeof *words->last_stores);
    return words->last_stores;
}

void steady_words_free(struct steady_words *words)
{
    table_free(&words->sightings);
    free(words->last_stores);
    words->last_stores = NULL;
}

/* Neighbours stay neighbours, so that a program's locality is ours too. */
static uint64_t *last_store(const struct steady_words *words, uint64_t address)
{
    uint64_t word = address / 8;
    return &words->last_stores[(word + word / STORE_SLOTS * 40503) % STORE_SLOTS];
}

static bool add(struct table *sightings, const struct sighted_word *seen)
{
    bool is_new;
    struct sighted_word *word = table_insert(sightings, &seen->key, &is_new);
    if (word && is_new) {
        *word = *seen;
    } else if (word) {
        word->varies |= seen->varies || word->value != seen->value;
        word->first_time = min_u64(word->first_time, seen->first_time);
        word->last_time = max_u64(word->last_time, seen->last_time);
        word->count += seen->count;
    }
    return word;
}

bool steady_words_see(struct steady_words *words, uint32_t pid, uint64_t address, uint64_t time,
                      uint64_t value)
{
    return address % 8 || add(&words->sightings,
                              &(struct sighted_word){{address, pid}, value, time, time, 1, false});
}

void steady_words_store(struct steady_words *words, uint64_t address, unsigned size, uint64_t time)
{
    for (uint64_t offset = 0; offset < address % 8 + size; offset += 8) {
        uint64_t *last = last_store(words, address + offset);
        *last = max_u64(*last, time);
    }
}

bool steady_words_merge(struct steady_words *into, const struct steady_words *from)
{
    for (size_t i = 0; i < STORE_SLOTS; i++)
        if (from->last_stores[i] > into->last_stores[i])
            into->last_stores[i] = from->last_stores[i];
    for (size_t i = 0; i < from->sightings.count; i++)
        if (!add(&into->sightings, table_at(&from->sightings, i)))
            return false;
    return true;
}

/* Also sets the times between which it is. */
static bool is_steady(const struct steady_words *words, struct machine *machine, bool is_whole,
                      struct sighted_word *word)
{
    uint32_t pid = (uint32_t)word->key.pid;
    uint64_t address = word->key.address;
    bool is_base = address == thread_base_word((uint32_t)(address >> 3));
    uint64_t stored = is_base ? 0 : *last_store(words, address);
    struct image_address image;
    if (word->varies || stored >= word->first_time)
        return false;
    if (!is_base && !machine_image_address(machine, pid, word->first_time, address, &image))
        return word->count >= LEAST_OTHER_SIGHTINGS;
    /* These two are set once, before their first use. */
    bool is_fixed = is_base || offset_table_covers(image.binary, image.address);
    if (is_fixed || is_whole) {
        struct memory_span span;
        machine_span(machine, pid, word->first_time, is_base ? word->value : address, &span);
        word->first_time = max_u64(stored + 1, span.first_time);
        word->last_time = span.last_time;
    }
    return is_fixed || word->count >= LEAST_GLOBAL_SIGHTINGS;
}

bool steady_words_conclude(struct steady_words *words, struct machine *machine, bool is_whole)
{
    struct table steady = TABLE_OF(struct sighted_word, struct word_key);
    bool ok = true;
    for (size_t i = 0; ok && i < words->sightings.count; i++) {
        struct sighted_word word = *(const struct sighted_word *)table_at(&words->sightings, i);
        ok = !is_steady(words, machine, is_whole, &word) || add(&steady, &word);
    }
    steady_words_free(words);
    words->sightings = steady;
    return ok;
}

bool steady_words_value(const struct steady_words *words, uint32_t pid, uint64_t address,
                        uint64_t time, uint64_t *value)
{
    const struct sighted_word *word =
        table_find(&words->sightings, &(struct word_key){address, pid});
    if (!word || time < word->first_time || time > word->last_time)
        return false;
    *value = word->value;
    return true;
}
