/*
 * Which spinning loops waited for another thread, and on what. Their time is then no cost of moving
 * lines, though their accesses still show who uses a line.
 */
#pragma once

#include "c2c/evidence/gathered.h"
#include "c2c/setup.h"

/* What one loop polled at one address. */
struct polled {
    SPAN(const struct poll_row) rows; /* the one that shows it best comes first */
    const struct gathered_line *line; /* or NULL */
    uint32_t offset;
    uint64_t cost, writes;
    uint64_t cost_of_loop;
    bool is_reset; /* by some function that polls it */
};

struct spins {
    VEC(struct poll_row) rows;
    VEC(struct polled) waits; /* by loop, and then the costliest with an address first */
    uint64_t cost;
};

/* Takes the waits' cost from the rows of `gathered`. False without memory; free `spins` anyway. */
bool spins_judge(const struct analysis_setup *setup, struct gathered *gathered,
                 struct spins *spins);
void spins_free(struct spins *spins);

/* Whether a row of the line changes the bytes, for a thread other than its own that polls them. */
bool polled_is_written_by(const struct polled *polled, const struct row *row, uint32_t line_size);
