/*
 * Which thread was seen at which lines. An access whose address is lost, but which must lie where
 * no other thread goes, cannot have waited for another core.
 */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "symbols/machine.h"
#include "synth/sample.h"
#include "synth/timer/resolver.h"

struct sighting {
    uint64_t memory, line;
    uint32_t tid;
    uint32_t next_other; /* the index of the next one by another thread */
};

typedef VEC(struct sighting) sighting_list;

struct sightings {
    struct machine *machine;
    struct table noted; /* until they are sorted */
    sighting_list accesses, writes;
};

void sightings_init(struct sightings *sightings, struct machine *machine);
void sightings_release(struct sightings *sightings);

/* Fails only without memory. */
bool sightings_note(struct sightings *sightings, const struct sample *tick,
                    const struct resolution *resolution);
void sightings_sort(struct sightings *sightings);

/* Whether the tick's lost accesses all lie where no other thread was seen to get in their way. */
bool sightings_rule_out_rivals(const struct sightings *sightings, const struct sample *tick,
                               const struct resolution *resolution);
