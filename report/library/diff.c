/* The public API's comparison of two reports. */
#include <stdlib.h>

#include "base/limits.h"
#include "pipeline/boundary.h"
#include "pipeline/handles.h"
#include "report/findings/comparison.h"
#include "report/json/saved.h"
#include "report/library/texts.h"

_Static_assert((int)AUXC2C_NEW == (int)CHANGE_NEW && (int)AUXC2C_WORSE == (int)CHANGE_WORSE &&
                   (int)AUXC2C_BETTER == (int)CHANGE_BETTER &&
                   (int)AUXC2C_FIXED == (int)CHANGE_FIXED,
               "changes cross the API unchanged");

struct auxc2c_digest {
    struct digest digest;
};

struct auxc2c_diff {
    struct comparison comparison;
};

static bool read_saved(const char *path, struct digest *digest, struct error *error)
{
    struct input_file file;
    bool ok =
        input_file_open(&file, path, (struct input_kind){LIMIT_UNPACKED_BYTES, starts_like_json},
                        NULL, error) &&
        digest_of_saved_report(&file, digest, error) &&
        (digest_keep_text(digest, &digest->path) || FAIL_MEMORY(error));
    input_file_close(&file);
    digest_average(digest);
    return ok;
}

/* Of the analysis, or else of the file. */
static enum auxc2c_status make_digest(const struct auxc2c_analysis *analysis, const char *path,
                                      struct auxc2c_digest **result, struct auxc2c_error *theirs)
{
    struct error error;
    if (!result || (!analysis && !path)) {
        error_set(&error, ERROR_USAGE, "a digest needs a report, and a place for itself");
        return status_of(&error, theirs);
    }
    *result = calloc(1, sizeof **result);
    if (!*result   ? FAIL_MEMORY(&error)
        : analysis ? digest_of_analysis(analysis_of(analysis), &(*result)->digest, &error)
                   : read_saved(path, &(*result)->digest, &error))
        return AUXC2C_OK;
    auxc2c_digest_free(*result);
    *result = NULL;
    return status_of(&error, theirs);
}

enum auxc2c_status auxc2c_digest_analysis(const struct auxc2c_analysis *analysis,
                                          struct auxc2c_digest **digest, struct auxc2c_error *error)
{
    return make_digest(analysis, NULL, digest, error);
}

enum auxc2c_status auxc2c_digest_file(const char *path, struct auxc2c_digest **digest,
                                      struct auxc2c_error *error)
{
    return make_digest(NULL, path, digest, error);
}

void auxc2c_digest_free(struct auxc2c_digest *digest)
{
    if (digest)
        digest_free(&digest->digest);
    free(digest);
}

enum auxc2c_status auxc2c_compare(const struct auxc2c_digest *before,
                                  const struct auxc2c_digest *after, struct auxc2c_diff **diff,
                                  struct auxc2c_error *error)
{
    struct error failure;
    if (!before || !after || !diff) {
        error_set(&failure, ERROR_USAGE,
                  "auxc2c_compare needs two digests, and a place for the diff");
        return status_of(&failure, error);
    }
    *diff = calloc(1, sizeof **diff);
    if (*diff ? compare_digests(&before->digest, &after->digest, &(*diff)->comparison, &failure)
              : FAIL_MEMORY(&failure))
        return AUXC2C_OK;
    auxc2c_diff_free(*diff);
    *diff = NULL;
    return status_of(&failure, error);
}

void auxc2c_diff_free(struct auxc2c_diff *diff)
{
    if (diff)
        comparison_free(&diff->comparison);
    free(diff);
}

enum auxc2c_status auxc2c_get_diff_summary(const struct auxc2c_diff *diff,
                                           struct auxc2c_diff_summary *summary)
{
    if (!diff)
        return AUXC2C_BAD_ARGUMENT;
    const struct comparison *comparison = &diff->comparison;
    struct auxc2c_diff_summary ours = {
        .is_worse = comparison_is_worse(comparison),
        .is_conclusive = comparison->is_conclusive,
        .difference_count = comparison->differences.count + comparison->waits.count,
    };
    return sized_export(summary, &ours, sizeof ours);
}

static struct auxc2c_difference of_finding(const struct comparison *comparison,
                                           const struct difference *difference)
{
    return (struct auxc2c_difference){
        .name = difference->name,
        .change = difference->change,
        .is_unknown = difference->is_unknown,
        .share_before = difference->before ? difference->before->share : 0,
        .share_after = difference->after ? difference->after->share : 0,
        .seconds_before = digest_seconds(comparison->before, difference->before),
        .seconds_after = digest_seconds(comparison->after, difference->after),
        .noise = difference->noise,
    };
}

static struct auxc2c_difference of_wait(const struct wait_difference *difference)
{
    const struct digest_wait *before = difference->before, *after = difference->after;
    double absent = difference->is_unknown ? -1 : 0;
    return (struct auxc2c_difference){
        .name = wait_of_difference(difference)->name,
        .wait_kind = wait_kind_name(wait_of_difference(difference)->kind),
        .change = difference->change,
        .is_unknown = difference->is_unknown,
        .share_before = before ? before->share : 0,
        .share_after = after ? after->share : 0,
        .seconds_before = before ? before->seconds : absent,
        .seconds_after = after ? after->seconds : absent,
        .noise = difference->noise,
    };
}

enum auxc2c_status auxc2c_get_difference(const struct auxc2c_diff *diff, size_t index,
                                         struct auxc2c_difference *difference)
{
    const struct comparison *comparison = diff ? &diff->comparison : NULL;
    if (!comparison || index >= comparison->differences.count + comparison->waits.count)
        return AUXC2C_BAD_ARGUMENT;
    size_t findings = comparison->differences.count;
    struct auxc2c_difference ours =
        index < findings ? of_finding(comparison, &comparison->differences.items[index])
                         : of_wait(&comparison->waits.items[index - findings]);
    return sized_export(difference, &ours, sizeof ours);
}

static bool write_json(FILE *out, const void *diff, struct error *error)
{
    return comparison_json(out, &((const struct auxc2c_diff *)diff)->comparison, error);
}

enum auxc2c_status auxc2c_diff_json(const struct auxc2c_diff *diff, char **json,
                                    struct auxc2c_error *error)
{
    return text_of_writer(write_json, diff, json, error);
}
