#include "pipeline/words/locks.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "c2c/model/thresholds.h"

static const char *advise(const struct lock_facts *facts, struct arena *arena,
                          const struct wait *wait)
{
    const struct wait_party *holder =
        wait->holders.count && facts->held_share * wait->holders.items->share > MOSTLY
            ? wait->holders.items
            : NULL;
    const char *split = facts->is_one_of_several ? "spread the work over more of these locks"
                                                 : "split the data among several locks";
    if (!strcmp(wait->what, "heavyweight lock"))
        return "Transactions want the same rows or tables. Commit sooner, or spread the writes "
               "over more rows; log_lock_waits names the statements.";
    if (holder && text_starts_with(holder->doing ? holder->doing : "", "asleep"))
        return arena_printf(arena,
                            "%s keeps the lock while it is %s. If the data allows, release the "
                            "lock before that; else make that call faster or rarer.",
                            party_name(holder), holder->doing);
    if (facts->is_held_briefly)
        return arena_printf(arena,
                            "The lock is held briefly but very often. Take it once for a batch of "
                            "work, or %s.",
                            split);
    return arena_printf(arena, "Move the work that does not need the lock out of %s%s, or %s.",
                        holder ? "the critical section in " : "its critical sections",
                        holder ? party_name(holder) : "", split);
}

bool word_lock_wait(const struct lock_facts *facts, struct arena *arena, struct wait *wait)
{
    wait->evidence = arena_printf(arena, "Threads were found asleep there %" PRIu64 " time%s.",
                                  facts->sightings, text_plural(facts->sightings));
    if (wait->evidence && wait->holders.count && facts->held_share < 1 - LEAST_PART)
        wait->evidence = arena_printf(arena, "%s A holder was seen for %.1f%% of the wait.",
                                      wait->evidence, 100 * facts->held_share);
    wait->advice = advise(facts, arena, wait);
    return wait->evidence && wait->advice;
}

bool word_lock_doubts(const struct lock_doubts *doubts, struct arena *arena,
                      struct analysis *analysis)
{
    const char **why = &analysis->why_waits_unknown;
    analysis->waits_were_hidden = true;
    if (doubts->refused_share >= NOTABLE_SHARE) {
        *why = arena_printf(arena,
                            "Lock waits are unknown%s: watching them takes 64-bit code, and the "
                            "right to trace the process. Let auxc2c start the program, or record "
                            "as root.",
                            doubts->was_watched ? " for some threads" : "");
    } else if (doubts->untold_seconds > 0) {
        *why = arena_printf(arena,
                            "Threads slept %.2f s on what may be locks, in code without symbols. "
                            "Record a program that is not stripped, or supply its debug file.",
                            doubts->untold_seconds);
    } else {
        analysis->waits_were_hidden = false;
        *why = !doubts->was_watched ? "Lock waits are unknown: this recording did not watch them."
               : doubts->is_filtered_away
                   ? "Lock waits are left out: they cannot be filtered by CPU or cgroup."
                   : NULL;
    }
    return *why || !analysis->waits_were_hidden;
}
