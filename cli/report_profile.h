/* Makes the profiles that a printed report shows, and no others. */
#pragma once

#include "cli/report_options.h"
#include "report/profile/text.h"

struct report_profiles {
    struct profile profile;
    struct memory_profile memory;
};

/* Whether the text is the profile or a function's code, in place of the findings. */
bool profile_is_asked(const struct report_options *options, const struct recording *recording,
                      const struct analysis *analysis);
/* Points the view at those that it makes. Free them on failure too. */
bool report_profiles_make(const struct report_options *options, const struct profile_scope *scope,
                          struct report_profiles *profiles, struct view *view, struct error *error);
void report_profiles_free(struct report_profiles *profiles);
