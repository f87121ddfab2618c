/*
 * Anonymous memory that threads keep mapping in turn. Each gets fresh pages at the same address, so
 * they seem to share it. The records cannot part the stays: munmap writes none, and that of mmap
 * takes in whatever the new memory has merged with.
 */
#pragma once

#include "symbols/spaces/spaces.h"

/* Fills `space->recycled` from the mappings as they were announced. False without memory. */
bool space_find_recycled(struct space *space);
bool space_is_recycled(const struct space *space, uint64_t address);
