#include "c2c/compare/choice.h"

#include <string.h>

#include "c2c/compare/diff.h"

static bool is_called(const struct finding *finding, const char *name)
{
    struct buffer wanted = {0}, own = {0};
    name_without_lines(name, &wanted);
    name_without_lines(finding->name, &own);
    bool is_same = !wanted.failed && !strcmp(buffer_text(&wanted), buffer_text(&own));
    buffer_free(&wanted);
    buffer_free(&own);
    return is_same || !strcmp(name, finding->id);
}

bool finding_is_among(const struct finding *finding, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_called(finding, names[i]))
            return true;
    return !count;
}

bool findings_have_names(const struct analysis *analysis, const char *const *names, size_t count,
                         struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        bool is_found = false;
        VEC_EACH (finding, &analysis->findings)
            is_found |= is_called(finding, names[i]);
        if (!is_found)
            return FAIL(error, ERROR_USAGE,
                        "%s has no finding named '%s'; 'auxc2c report --json' lists their names",
                        analysis->path, names[i]);
    }
    return true;
}
