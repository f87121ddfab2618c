/* The public API's JSON and patch: what the commands print, as text in memory. */
#include "report/library/texts.h"

#include <stdlib.h>

#include "base/text.h"
#include "pipeline/boundary.h"
#include "pipeline/handles.h"
#include "report/json/json.h"

enum auxc2c_status text_of_writer(text_writer *write, const void *subject, char **text,
                                  struct auxc2c_error *theirs)
{
    struct error error;
    if (!text || !subject) {
        error_set(&error, ERROR_USAGE, "there is nothing to write, or no place for the text");
        return status_of(&error, theirs);
    }
    size_t size;
    *text = NULL;
    FILE *out = open_memstream(text, &size);
    error_set_memory(&error);
    bool ok = out && write(out, subject, &error) && !ferror(out);
    if (out && fclose(out) == 0 && ok)
        return AUXC2C_OK;
    free(*text);
    *text = NULL;
    return status_of(&error, theirs);
}

static bool write_json(FILE *out, const void *analysis, struct error *error)
{
    return report_json(out, &(struct view){.analysis = analysis_of(analysis)}, error);
}

enum auxc2c_status auxc2c_analysis_json(const struct auxc2c_analysis *analysis, char **json,
                                        struct auxc2c_error *error)
{
    return text_of_writer(write_json, analysis, json, error);
}

struct patch_order {
    const struct analysis *analysis;
    size_t finding_index;
    const char *root;
    struct buffer *left;
};

static bool write_patch(FILE *out, const void *subject, struct error *error)
{
    const struct patch_order *order = subject;
    size_t count = order->analysis->findings.count, wanted = order->finding_index;
    if (wanted >= count && wanted != AUXC2C_ALL_FINDINGS)
        return FAIL(error, ERROR_USAGE, "there is no finding %zu", wanted);
    struct patch *patch = patch_create(order->root, error);
    if (!patch)
        return false;
    struct buffer why = {0}, diff = {0};
    for (size_t i = 0; i < count; i++) {
        const struct finding *finding = &order->analysis->findings.items[i];
        buffer_truncate(&why, 0);
        if (wanted == i || wanted == AUXC2C_ALL_FINDINGS)
            patch_add(patch, finding, &why);
        if (why.size) {
            text_append_printable(order->left, finding->name, false);
            buffer_puts(order->left, ": ");
            text_append_printable(order->left, buffer_text(&why), false);
            buffer_puts(order->left, "\n");
        }
    }
    bool ok =
        (patch_write(patch, &diff) && !why.failed && !order->left->failed) || FAIL_MEMORY(error);
    fputs(buffer_text(&diff), out);
    buffer_free(&why);
    buffer_free(&diff);
    patch_destroy(patch);
    return ok;
}

enum auxc2c_status auxc2c_make_patch(const struct auxc2c_analysis *analysis, size_t finding_index,
                                     const char *source_root, char **patch, char **left_alone,
                                     struct auxc2c_error *error)
{
    struct buffer left = {0};
    struct patch_order order = {analysis ? analysis_of(analysis) : NULL, finding_index, source_root,
                                &left};
    enum auxc2c_status status = text_of_writer(write_patch, analysis ? &order : NULL, patch, error);
    bool hands_over = left_alone && status == AUXC2C_OK && left.size;
    if (left_alone)
        *left_alone = hands_over ? left.bytes : NULL;
    if (!hands_over)
        buffer_free(&left);
    return status;
}
