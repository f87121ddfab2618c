/* Which ticks in a loop that can spin found it spinning, and not on its way through. */
#pragma once

#include "synth/timer/resolver.h"
#include "synth/timer/spin/site.h"

enum spin_evidence {
    SPIN_REFUTED, /* the core is about to leave, or has only just come in */
    SPIN_UNKNOWN,
    SPIN_LIKELY, /* its registers are as going round leaves them */
    SPIN_PROVEN,
};

/* What one tick shows of the spin that fits it best. */
struct spin_sighting {
    const struct spin *spin;
    struct spin_mark mark;
    enum spin_evidence evidence;
    uint64_t addresses[MOST_POLLS]; /* 0 where one does not follow */
};

void spin_sight(struct tick *tick, struct spin_sighting *sighting);

void spin_tallies_init(struct table *tallies);
/* Adds up the ticks of one job. Fails only without memory. */
bool spin_tallies_fill(struct table *tallies, struct tick *ticks, size_t count);
/* For a tick with a `spin` site. One that does not tell goes by the thread's others in that loop.
 */
bool tick_spins(const struct resolver *resolver, struct tick *tick, struct spin_sighting *sighting);
/* A spinning tick hides nothing, whichever way it came. One that was blind goes to its poll. */
void spin_explain(const struct spin_sighting *sighting, struct resolution *resolution);
