/* Events by name: raw codes and libpfm4's names, and the list of those in sysfs. */
#pragma once

#include "collect/events/pmu.h"

struct named_event {
    struct event_attr attr;
    bool has_levels; /* the name says whether it sees user and kernel code */
};

/* "r1cd" or "r0x1cd". */
bool raw_event_code(const char *name, uint64_t *config);
/* Sets the type and the config words, and whatever libpfm4's modifiers choose. */
bool event_name_encode(const char *name, struct named_event *found, struct error *error);
/* What -e can name on this machine, as text. */
void event_names_list(const struct system *system, struct buffer *out);
