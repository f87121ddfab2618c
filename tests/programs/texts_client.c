/* Usage: texts_client json|edits|patch|diff|changes RECORDING SAVED_REPORT SOURCE_ROOT */
#include <auxc2c/auxc2c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void list_edits(const struct auxc2c_analysis *analysis)
{
    struct auxc2c_edit edit = {.size = sizeof edit};
    struct auxc2c_gap gap = {.size = sizeof gap};
    for (size_t i = 0; auxc2c_get_edit(analysis, 0, i, &edit) == AUXC2C_OK; i++) {
        printf("%u, ready %u, %s:%u\n", edit.kind, edit.is_ready, edit.path, (unsigned)edit.line);
        for (size_t k = 0; auxc2c_get_gap(analysis, 0, i, k, &gap) == AUXC2C_OK; k++)
            printf("  before %s\n", gap.before ? gap.before : "the end");
    }
}

static void list_changes(const struct auxc2c_diff *diff)
{
    struct auxc2c_diff_summary summary = {.size = sizeof summary};
    struct auxc2c_difference each = {.size = sizeof each};
    auxc2c_get_diff_summary(diff, &summary);
    printf("worse %u, conclusive %u\n", summary.is_worse, summary.is_conclusive);
    for (size_t i = 0; auxc2c_get_difference(diff, i, &each) == AUXC2C_OK; i++)
        printf("%s: %u, %.2f to %.2f\n", each.name, each.change, each.share_before,
               each.share_after);
}

int main(int count, char **words)
{
    struct auxc2c_error error = {.size = sizeof error};
    struct auxc2c_recording *recording = NULL;
    struct auxc2c_analysis *analysis = NULL;
    struct auxc2c_digest *before = NULL, *after = NULL;
    struct auxc2c_diff *diff = NULL;
    char *text = NULL, *left = NULL;
    int failed = count != 5 || auxc2c_open(words[2], NULL, &recording, &error) ||
                 auxc2c_analyze(recording, NULL, &analysis, &error) ||
                 auxc2c_digest_analysis(analysis, &after, &error) ||
                 auxc2c_digest_file(words[3], &before, &error) ||
                 auxc2c_compare(before, after, &diff, &error);
    const char *what = failed ? "" : words[1];
    if (strcmp(what, "json") == 0)
        failed = auxc2c_analysis_json(analysis, &text, &error);
    else if (strcmp(what, "patch") == 0)
        failed = auxc2c_make_patch(analysis, AUXC2C_ALL_FINDINGS, words[4], &text, &left, &error);
    else if (strcmp(what, "edits") == 0)
        list_edits(analysis);
    auxc2c_analysis_free(analysis);
    auxc2c_close(recording);
    if (strcmp(what, "diff") == 0)
        failed = auxc2c_diff_json(diff, &text, &error);
    else if (strcmp(what, "changes") == 0)
        list_changes(diff);
    fputs(text ? text : "", stdout);
    fputs(failed ? error.message : left ? left : "", stderr);
    free(text);
    free(left);
    auxc2c_diff_free(diff);
    auxc2c_digest_free(before);
    auxc2c_digest_free(after);
    return failed ? 2 : 0;
}
