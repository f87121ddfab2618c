/* A timer that follows a thread starts anew with it, and so never sees one that lives briefly. */
#pragma once

#include "collect/events/events.h"

/*
 * Replaces the one event of the set, which follows tasks, by the same on whole CPUs, and sets
 * `sees_outsiders`. False, with nothing changed, where the kernel does not allow that.
 */
bool events_move_to_whole_cpus(struct event_set *events, uint64_t read_format);
