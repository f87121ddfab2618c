#include "c2c/scan/overlap.h"

#include <stdlib.h>

enum {
    MOST_SLOTS = 1 << 16,
    STRETCH = 256, /* slots */
};

bool overlap_start(struct overlap_tally *tally, const struct perf_file *file, uint64_t slot_ns)
{
    if (!slot_ns || file->last_time <= file->first_time)
        return true;
    uint64_t stretches = (file->last_time - file->first_time) / slot_ns / STRETCH + 1;
    tally->slot_ns = slot_ns;
    tally->first_time = file->first_time;
    tally->one_in = stretches / (MOST_SLOTS / STRETCH) + 1;
    tally->slots.count = (stretches / tally->one_in + 1) * STRETCH;
    return (tally->slots.items = calloc(tally->slots.count, sizeof *tally->slots.items));
}

void overlap_free(struct overlap_tally *tally)
{
    free(tally->slots.items);
}

static uint32_t ones_and_zeros(uint32_t id)
{
    uint32_t byte = (id ^ id >> 8 ^ id >> 16) & 0xff;
    return byte | (byte ^ 0xff) << 8;
}

static bool has_several(uint32_t bits)
{
    return bits & bits >> 8 & 0xff;
}

void overlap_note(struct overlap_tally *tally, const struct sample *tick)
{
    if (!tally->slots.count)
        return;
    uint64_t slot = (tick->time - tally->first_time) / tally->slot_ns, stretch = slot / STRETCH;
    if (tally->one_in > 1)
        slot = stretch % tally->one_in ? UINT64_MAX
                                       : stretch / tally->one_in * STRETCH + slot % STRETCH;
    if (slot < tally->slots.count)
        tally->slots.items[slot] |= ones_and_zeros(tick->tid) |
                                    ones_and_zeros(tick->cpu == UNKNOWN_ID ? tick->tid : tick->cpu)
                                        << 16;
}

void overlap_add(struct overlap_tally *sum, const struct overlap_tally *more)
{
    for (size_t i = 0; i < sum->slots.count; i++)
        if (more->slots.items[i])
            sum->slots.items[i] |= more->slots.items[i];
}

void overlap_count(const struct overlap_tally *tally, uint64_t slice_ns, struct overlap *sum)
{
    uint64_t busy = 0, together = 0, alternating = 0, alone = 0;
    uint64_t slice = slice_ns / max_u64(tally->slot_ns, 1);
    uint16_t loner = 0;
    bool was_shared = false;
    VEC_EACH (slot, &tally->slots) {
        uint16_t threads = (uint16_t)*slot;
        bool is_shared = has_several(threads) && has_several(*slot >> 16);
        busy += threads != 0;
        /* One slot alone may only hold the end of one thread's slice and the start of another's. */
        if (is_shared && was_shared) {
            together++;
            alone = 0;
        } else if (threads && !is_shared) {
            alternating += threads != loner ? min_u64(alone, slice) : 0;
            alone = threads != loner ? 1 : alone + 1;
            loner = threads;
        }
        was_shared = is_shared;
    }
    /* A program of phases changes threads too: to its workers, between them, and back. */
    alternating -= min_u64(alternating, 3 * slice);
    double each = (double)tally->slot_ns * (double)tally->one_in;
    sum->busy += each * (double)busy;
    sum->together += each * (double)together;
    sum->alternating += each * (double)alternating;
}
