/*
 * The order in time of one line's samples, in bounded memory. Time is cut into equal slots, as
 * short as the bound allows, and each slot keeps the unbroken window with which it starts. What
 * is kept depends on the set of samples, never on how they were split up or in what order they
 * came.
 */
#pragma once

#include "base/vec.h"

enum {
    MOST_MOMENTS = 4096,
    WINDOW_MOMENTS = 192,
    CPUS_OF_ROW = 64,
    MOST_ROWS = (1 << 26) - 1,
    MOST_REPEATS = (1 << 19) - 1,
    GOROUTINE_TAGS = (1 << 12) - 1,
};

struct moment {
    uint64_t time;
    uint32_t row : 26;
    uint32_t cpu : 6; /* among those of its row */
    uint32_t follows_gap : 1;
    uint32_t goroutine : 12; /* a tag, or 0 for none; here it does not multiply the rows */
    uint32_t samples : 19;   /* traces with coarse time stamps repeat one moment */
};

/* The rest of a slot whose window is full. */
struct time_gap {
    uint64_t after, last_time;
    uint64_t samples;
};

struct moments {
    VEC(struct moment) kept;
    VEC(struct time_gap) gaps;
    uint64_t filling_time; /* the latest in the window that is being filled */
    uint16_t filled;
    uint8_t slot_shift;
};

/* These give false without memory. */
bool moments_add(struct moments *moments, struct moment moment);
/* `new_rows` maps the rows of `other`. */
bool moments_absorb(struct moments *moments, const struct moments *other, const uint32_t *new_rows);
/* Orders by time and row, thins, and marks the gaps. */
bool moments_settle(struct moments *moments);
/* The gap in the slot of `time`, or NULL. */
struct time_gap *moments_gap_at(const struct moments *moments, uint64_t time);
void moments_free(struct moments *moments);
