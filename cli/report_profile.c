#include "cli/report_profile.h"

enum {
    /* A profile that comes unasked reads one to two times as many, and so takes little time. */
    UNASKED_SAMPLES = 250000,
};

bool profile_is_asked(const struct report_options *options, const struct recording *recording,
                      const struct analysis *analysis)
{
    return options->profile || options->annotate || options->event ||
           (!analysis->source && !options->stats && itrace_has_period(&recording->itrace));
}

static bool check_annotated(const char *name, const struct profile *profile, struct error *error)
{
    VEC_EACH (function, &profile->functions)
        if (strcmp(function->name.name, name) == 0)
            return true;
    return FAIL(
        error, ERROR_USAGE,
        "--annotate: no function '%s' was sampled; 'report --profile --show-all' lists them", name);
}

bool report_profiles_make(const struct report_options *options, const struct profile_scope *scope,
                          struct report_profiles *profiles, struct view *view, struct error *error)
{
    bool is_asked = profile_is_asked(options, scope->recording, view->analysis);
    if (!is_asked && !options->json &&
        (options->stats || !profile_leads(scope->recording, view->analysis)))
        return true;
    struct metric metric = {0};
    struct profile_request request = {.metric = options->event ? &metric : NULL,
                                      .most_samples = is_asked ? 0 : UNASKED_SAMPLES,
                                      .keeps_spots = options->annotate};
    if ((options->event && !metric_named(scope->recording, options->event, &metric, error)) ||
        !profile_make(scope, &request, &profiles->profile, error))
        return false;
    view->profile = &profiles->profile;
    if (options->annotate)
        return check_annotated(options->annotate, view->profile, error);
    view->memory = is_asked ? &profiles->memory : NULL;
    return !is_asked || memory_profile_make(scope, &profiles->memory, error);
}

void report_profiles_free(struct report_profiles *profiles)
{
    profile_free(&profiles->profile);
    memory_profile_free(&profiles->memory);
}
