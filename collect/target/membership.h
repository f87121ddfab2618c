/* Which processes are the target's, when the events see all of them. */
#pragma once

#include "base/table.h"
#include "collect/system.h"
#include "perfdata/sideband.h"

struct membership {
    struct table members;
    size_t last_alive; /* an index into `members` */
};

void membership_init(struct membership *membership);
void membership_free(struct membership *membership);

/* These two fail only without memory. Forks must come in order of time. */
bool membership_add(struct membership *membership, uint32_t pid, uint64_t time);
bool membership_see_fork(struct membership *membership, const struct sideband_record *fork);

bool membership_has(const struct membership *membership, uint32_t pid, uint64_t time);
/* Whether there have been members, and all have exited. */
bool membership_has_died_out(struct membership *membership, const struct system *system);
