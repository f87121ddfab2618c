/* Events by name: raw codes and libpfm4's names, and the list of those in sysfs. */
#pragma once

#include "collect/events/pmu.h"

/* "r1cd" or "r0x1cd". */
bool raw_event_code(const char *name, uint64_t *config);
/* Sets the type, the config words and the precision. */
bool event_name_encode(const char *name, struct event_attr *attr, struct error *error);
/* What -e can name on this machine, as text. */
void event_names_list(const struct system *system, struct buffer *out);
