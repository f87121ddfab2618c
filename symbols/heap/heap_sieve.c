#include "symbols/heap/heap_sieve.h"

#include <stdlib.h>

#include "base/hash.h"

enum {
    GRANULE_SIZE = 256,
};

struct block_start {
    const struct space *space;
    uint64_t start;
};

struct pending_block {
    struct block_start key;
    uint64_t time, size, stack; /* a size of 0: it has ended */
};

static int by_number(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int by_time(const void *left, const void *right)
{
    const struct heap_question *a = left, *b = right;
    return compare_u64(a->time, b->time);
}

static uint64_t granule_of(uint64_t address)
{
    return hash_u64(address / GRANULE_SIZE) % SIEVE_GRANULE_BITS;
}

static bool may_be_near(const struct heap_sieve *sieve, uint64_t address)
{
    uint64_t granule = granule_of(address);
    return sieve->granules[granule / 64] & BIT(granule % 64);
}

static bool list_addresses(struct heap_sieve *sieve)
{
    VEC_EACH (question, sieve->questions)
        if (!VEC_PUSH(&sieve->addresses, question->address))
            return false;
    VEC_SORT(&sieve->addresses, by_number);
    size_t count = 0;
    VEC_EACH (address, &sieve->addresses) {
        sieve->granules[granule_of(*address) / 64] |= BIT(granule_of(*address) % 64);
        if (!count || *address != sieve->addresses.items[count - 1])
            sieve->addresses.items[count++] = *address;
    }
    sieve->addresses.count = count;
    return (sieve->asked_at = calloc(count + 1, sizeof *sieve->asked_at));
}

bool heap_sieve_init(struct heap_sieve *sieve, heap_questions *questions,
                     const struct spaces *spaces)
{
    VEC_SORT(questions, by_time);
    sieve->questions = questions;
    sieve->blocks = TABLE_OF(struct pending_block, struct block_start);
    sieve->starts = TABLE_OF(uint64_t, uint64_t);
    VEC_EACH (space, &spaces->all)
        if ((*space)->forked_from && !VEC_PUSH(&sieve->forks, (*space)->start_time))
            return false;
    VEC_SORT(&sieve->forks, by_number);
    return (sieve->granules = calloc(SIEVE_GRANULE_BITS / 64, sizeof *sieve->granules)) &&
           list_addresses(sieve);
}

void heap_sieve_free(struct heap_sieve *sieve)
{
    VEC_FREE(&sieve->addresses);
    VEC_FREE(&sieve->forks);
    free(sieve->asked_at);
    free(sieve->granules);
    table_free(&sieve->blocks);
    table_free(&sieve->starts);
}

static size_t first_address_from(const struct heap_sieve *sieve, uint64_t start)
{
    size_t first = 0;
    for (size_t count = sieve->addresses.count; count;) {
        bool is_later = sieve->addresses.items[first + count / 2] < start;
        first += is_later ? count / 2 + 1 : 0;
        count = is_later ? count - count / 2 - 1 : count / 2;
    }
    return first;
}

/* Whether an address in the range has been asked about since `time`; with 0, whether any will be.
 */
static bool is_asked_about(const struct heap_sieve *sieve, uint64_t start, uint64_t size,
                           uint64_t time)
{
    if (size <= GRANULE_SIZE && !may_be_near(sieve, start) && !may_be_near(sieve, start + size - 1))
        return false;
    for (size_t i = first_address_from(sieve, start);
         i < sieve->addresses.count && sieve->addresses.items[i] - start < size; i++)
        if (sieve->asked_at[i] >= time)
            return true;
    return false;
}

static void catch_up(struct heap_sieve *sieve, uint64_t time)
{
    for (; sieve->next_question < sieve->questions->count; sieve->next_question++) {
        const struct heap_question *question = &sieve->questions->items[sieve->next_question];
        if (question->time >= time)
            break;
        sieve->last_asked = question->time;
        sieve->asked_at[first_address_from(sieve, question->address)] = question->time;
    }
    while (sieve->next_fork < sieve->forks.count && sieve->forks.items[sieve->next_fork] < time)
        sieve->last_fork = sieve->forks.items[sieve->next_fork++];
}

/* A block that lived through a fork may be asked about in the child, long after. */
static bool was_wanted(const struct heap_sieve *sieve, const struct pending_block *block)
{
    return block->size && (sieve->last_fork >= block->time ||
                           (sieve->last_asked >= block->time &&
                            is_asked_about(sieve, block->key.start, block->size, block->time)));
}

static bool pass_block(const struct heap_sieve *sieve, const struct pending_block *block)
{
    struct heap_event event = {block->key.space, HEAP_ALLOCATE, block->time,
                               block->key.start, block->size,   block->stack};
    return sieve->pass(sieve->context, &event);
}

/* Whatever happens at a block's start ends it. A child's first word on one ends what it inherited.
 */
static bool end_block(struct heap_sieve *sieve, const struct heap_event *event)
{
    if (!table_find(&sieve->starts, &event->address))
        return true;
    bool is_new;
    struct pending_block *block =
        table_insert(&sieve->blocks, &(struct block_start){event->space, event->address}, &is_new);
    if (!block)
        return false;
    bool is_wanted = was_wanted(sieve, block);
    struct heap_event end = {event->space, HEAP_FREE, event->time, event->address, 0, 0};
    bool ok = !is_wanted || pass_block(sieve, block);
    block->size = 0;
    return ok && (!(is_wanted || (is_new && event->space->forked_from)) ||
                  sieve->pass(sieve->context, &end));
}

bool heap_sieve_take(struct heap_sieve *sieve, const struct heap_event *event)
{
    bool matters = event->size && is_asked_about(sieve, event->address, event->size, 0);
    if (event->kind == HEAP_MAP || event->kind == HEAP_UNMAP)
        return !matters || sieve->pass(sieve->context, event);
    catch_up(sieve, event->time);
    if (!end_block(sieve, event))
        return false;
    if (!matters)
        return true;
    struct block_start key = {event->space, event->address};
    struct pending_block *block = table_insert(&sieve->blocks, &key, NULL);
    if (block)
        *block = (struct pending_block){key, event->time, event->size, event->stack};
    return block && table_insert(&sieve->starts, &event->address, NULL);
}

bool heap_sieve_finish(struct heap_sieve *sieve)
{
    catch_up(sieve, UINT64_MAX);
    for (size_t i = 0; i < sieve->blocks.count; i++) {
        const struct pending_block *block = table_at(&sieve->blocks, i);
        if (was_wanted(sieve, block) && !pass_block(sieve, block))
            return false;
    }
    return true;
}
