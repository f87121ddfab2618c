#include "c2c/evidence/gathered.h"

#include <stdlib.h>
#include <string.h>

struct gathered gathered_empty(void)
{
    return (struct gathered){
        .lines = TABLE_OF(struct gathered_line, uint64_t),
        .rows = TABLE_OF(struct row, struct row_key),
        .polls = TABLE_OF(struct poll_row, struct poll_key),
        .chains = TABLE_OF(struct chain, uint64_t),
    };
}

void gathered_free(struct gathered *gathered)
{
    for (size_t i = 0; i < gathered->lines.count; i++)
        moments_free(&((struct gathered_line *)table_at(&gathered->lines, i))->moments);
    table_free(&gathered->lines);
    table_free(&gathered->rows);
    table_free(&gathered->polls);
    table_free(&gathered->chains);
    arena_free(&gathered->arena);
}

bool gathered_add_poll(struct gathered *gathered, const struct poll_row *more)
{
    struct poll_row *row = table_insert(&gathered->polls, &more->key, NULL);
    if (!row)
        return false;
    row->first_time = row->samples ? min_u64(row->first_time, more->first_time) : more->first_time;
    row->last_time = max_u64(row->last_time, more->last_time);
    row->samples += more->samples;
    row->cost = add_saturating(row->cost, more->cost);
    return true;
}

const struct chain *chains_keep(struct table *chains, struct arena *arena, uint64_t hash,
                                const uint64_t *callers, size_t count)
{
    struct chain *chain = table_insert(chains, &hash, NULL);
    if (chain && !chain->callers.items) {
        chain->callers.items = arena_copy(arena, callers, count, sizeof *callers);
        chain->callers.count = count;
    }
    return chain && chain->callers.items ? chain : NULL;
}

bool gathered_keep_chain(struct gathered *gathered, const struct chain *chain)
{
    return chains_keep(&gathered->chains, &gathered->arena, chain->hash, chain->callers.items,
                       chain->callers.count);
}

void line_keep_physical(struct gathered_line *line, uint64_t physical)
{
    uint32_t at = 0;
    while (at < line->physical_count && line->physical[at] < physical)
        at++;
    if (at == KEPT_PHYSICAL || (at < line->physical_count && line->physical[at] == physical))
        return;
    line->physical_count += line->physical_count < KEPT_PHYSICAL;
    memmove(&line->physical[at + 1], &line->physical[at],
            (line->physical_count - 1 - at) * sizeof physical);
    line->physical[at] = physical;
}

static bool absorb_line(struct gathered *into, const struct gathered_line *other,
                        const uint32_t *new_index)
{
    struct gathered_line *line = table_insert(&into->lines, &other->key, NULL);
    for (uint32_t i = 0; line && i < other->physical_count; i++)
        line_keep_physical(line, other->physical[i]);
    return line && moments_absorb(&line->moments, &other->moments, new_index);
}

bool gathered_absorb(struct gathered *into, const struct gathered *other)
{
    uint32_t *new_index = calloc(other->rows.count + 1, sizeof *new_index);
    bool ok = new_index;
    for (size_t i = 0; ok && i < other->rows.count; i++) {
        const struct row *more = table_at(&other->rows, i);
        struct row *row = table_insert(&into->rows, &more->key, NULL);
        ok = row && into->rows.count <= MOST_ROWS;
        if (ok) {
            row_add(row, more);
            new_index[i] = (uint32_t)table_index(&into->rows, row);
        }
    }
    for (size_t i = 0; ok && i < other->lines.count; i++)
        ok = absorb_line(into, table_at(&other->lines, i), new_index);
    for (size_t i = 0; ok && i < other->polls.count; i++)
        ok = gathered_add_poll(into, table_at(&other->polls, i));
    for (size_t i = 0; ok && i < other->chains.count; i++)
        ok = gathered_keep_chain(into, table_at(&other->chains, i));
    free(new_index);
    return ok;
}

/* A row while it is sorted: most comparisons then need not visit the large table. */
struct row_stub {
    uint64_t line, address;
    const struct row *row;
};

static int order_stubs(const void *first, const void *second)
{
    const struct row_stub *a = first, *b = second;
    if (a->line != b->line)
        return compare_u64(a->line, b->line);
    return a->address != b->address ? compare_u64(a->address, b->address)
                                    : memcmp(&a->row->key, &b->row->key, sizeof a->row->key);
}

/* Moves each row to `place[row]` without a second copy of the table, which then finds nothing. */
static void permute_rows(struct table *rows, uint32_t *place)
{
    for (size_t i = 0; i < rows->count; i++) {
        while (place[i] != i) {
            uint32_t target = place[i];
            struct row *here = table_at(rows, i), *there = table_at(rows, target), moved = *there;
            *there = *here;
            *here = moved;
            place[i] = place[target];
            place[target] = target;
        }
    }
}

bool gathered_order(struct gathered *gathered)
{
    struct table *rows = &gathered->rows;
    struct row_stub *stubs = calloc(rows->count + 1, sizeof *stubs + sizeof(uint32_t));
    if (!stubs)
        return false;
    uint32_t *place = (uint32_t *)(stubs + rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = table_at(rows, i);
        stubs[i] = (struct row_stub){row->key.line, row->key.address, row};
    }
    sort_items(stubs, rows->count, sizeof *stubs, order_stubs);
    for (uint32_t i = 0; i < rows->count; i++) {
        struct gathered_line *line = table_find(&gathered->lines, &stubs[i].line);
        if (!line->rows.count++)
            line->rows.items = table_at(rows, i);
        place[table_index(rows, stubs[i].row)] = i;
    }
    for (size_t i = 0; i < gathered->lines.count; i++) {
        struct gathered_line *line = table_at(&gathered->lines, i);
        VEC_EACH (moment, &line->moments.kept)
            moment->row = (place[moment->row] - table_index(rows, line->rows.items)) & MOST_ROWS;
    }
    permute_rows(rows, place);
    free(stubs);
    return true;
}
