/*
 * Keeps a program's threads on some CPUs, from outside. It is left alone until it has a second
 * thread, so that it starts as many as it usually does; one that pins itself is brought back.
 */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "base/util.h"

struct confinement {
    pid_t group; /* its leader is the recorder, which stays free */
    cpu_set_t cpus;
    unsigned crowded_looks; /* in a row, at which several processes were running */
    unsigned idle_looks;    /* in a row, at which there was nothing to do */
};

/* Takes one look, and gives the seconds until the next. */
double confinement_enforce(struct confinement *confinement);

/* One hyperthread of each core among `allowed`; or all of them, if they are of one core. */
cpu_set_t cpus_of_distinct_cores(const cpu_set_t *allowed, const char *sysfs);
/* Successive turns take successive CPUs, since cores may differ in speed. */
cpu_set_t cpu_in_turn(const cpu_set_t *cpus, size_t turn);
