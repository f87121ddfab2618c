/*
 * Bytes that several threads write without atomics are guarded by a lock or handed over. A timer
 * that hits each turn at most once sees the threads shuffled, as in a fight. But a fight is hit at
 * random, so a thread's hits often come close together, whereas its turns keep their distance.
 */
#include <math.h>

#include "c2c/describe/examine.h"

enum {
    ONE_TURN_TICKS = 3, /* hits this close may belong to one turn */
    LEAST_CLOSE_HITS = 3,
};

static bool is_guarded(const struct examination *exam)
{
    const struct use *first = NULL;
    bool has_two = false, has_writer = false, is_shared = false;
    VEC_EACH (use, &exam->uses) {
        if (use->atomic)
            return false;
        if (!first || first->offset != use->offset) {
            first = use;
            has_two = has_writer = false;
        }
        has_two |= use->actor != first->actor;
        has_writer |= use->writes;
        is_shared |= has_two && has_writer;
    }
    return is_shared;
}

/* How often a thread was hit again after more than `least` and at most `most` nanoseconds. */
static uint32_t count_close_hits(struct examination *exam, double least, double most)
{
    uint32_t count = 0;
    for (size_t i = 0; i < exam->actors.count; i++) {
        struct actor *actor = table_at(&exam->actors, i);
        actor->last_time = actor->first_time;
    }
    VEC_EACH (moment, &exam->line->moments) {
        struct actor *actor = actor_of_use(exam, &exam->uses.items[moment->row]);
        double gap = (double)(moment->time - actor->last_time);
        count += gap > least && gap <= most;
        actor->last_time = moment->time;
    }
    return count;
}

enum standing standing_of_turns(struct examination *exam, enum standing standing)
{
    const struct survey *survey = exam->survey;
    if (!survey->tick_ns || standing == STANDING_INNOCENT || exam->cost >= survey->cost / 20 ||
        !is_guarded(exam))
        return standing;
    const struct moment *moments = exam->line->moments.items;
    double span = (double)(moments[exam->line->moments.count - 1].time - moments[0].time) + 1;
    double mean_gap = span * (double)exam->actors.count / exam->overlap.ticks;
    double least = ONE_TURN_TICKS * (double)survey->tick_ns, most = mean_gap / 4;
    if (most <= least)
        return standing;
    double by_chance = exam->overlap.ticks * (exp(-least / mean_gap) - exp(-most / mean_gap));
    uint32_t close_hits = count_close_hits(exam, least, most);
    if (by_chance >= LEAST_CLOSE_HITS && close_hits < by_chance / 3)
        return STANDING_INNOCENT;
    bool is_clear = close_hits >= LEAST_CLOSE_HITS && exam->cost >= survey->cost / 100;
    return is_clear ? standing : STANDING_FAINT;
}
