/* The findings that the user names, by name or id. Line numbers in a name do not count. */
#pragma once

#include "c2c/analysis.h"

/* With no names, every finding is. */
bool finding_is_among(const struct finding *finding, const char *const *names, size_t count);
/* Fails for a name that no finding has. */
bool findings_have_names(const struct analysis *analysis, const char *const *names, size_t count,
                         struct error *error);
