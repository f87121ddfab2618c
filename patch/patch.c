#include <stdlib.h>
#include <sys/stat.h>

#include "patch/tree.h"
#include "pipeline/words/advice.h"

struct patch *patch_create(const char *root, struct error *error)
{
    struct stat status;
    const char *given = root ? root : ".";
    char *real = realpath(given, NULL);
    struct patch *patch = NULL;
    if (!real || stat(real, &status) != 0)
        error_set_errno(error, "cannot use %s as the source root", given);
    else if (!S_ISDIR(status.st_mode))
        error_set(error, ERROR_USAGE, "the source root %s is not a folder", given);
    else if (!(patch = calloc(1, sizeof *patch)))
        error_set_memory(error);
    if (patch)
        *patch = (struct patch){.root = real, .is_root_named = root};
    else
        free(real);
    return patch;
}

void patch_destroy(struct patch *patch)
{
    if (!patch)
        return;
    VEC_EACH (file, &patch->files) {
        buffer_free(&(*file)->text);
        tokens_free(&(*file)->tokens);
    }
    VEC_FREE(&patch->files);
    VEC_FREE(&patch->splices);
    VEC_FREE(&patch->listed);
    VEC_FREE(&patch->claims);
    table_free(&patch->by_recorded_path);
    buffer_free(&patch->refusal);
    arena_free(&patch->arena);
    free(patch->root);
    free(patch);
}

void patch_reset(struct patch *patch)
{
    patch->splices.count = patch->claims.count = 0;
}

static bool make_edit(struct patch *patch, const struct edit *edit)
{
    enum language language = edit->example->language;
    if (edit->obstacle)
        return REFUSE(patch, "its layout is yours to change: %s", obstacle_reason(edit->obstacle));
    if (edit->kind == EDIT_RANGES)
        return REFUSE(patch, "the cure is to deal the work out in contiguous ranges, which no edit "
                             "of a declaration does");
    if (edit->kind == EDIT_LOCAL)
        return REFUSE(patch, "the cure is to pass a value on, which no edit of a declaration does");
    if (edit->kind == EDIT_VALUES && edit->type->members.count)
        return REFUSE(patch, "its type is a library's, and the debug information does not say "
                             "where these objects are declared");
    if (!edit->target)
        return REFUSE(patch, "the debug information does not say what holds the data%s",
                      edit->example->kind == OBJECT_HEAP && language != LANGUAGE_GO
                          ? "; record with --heap"
                          : "");
    if (language == LANGUAGE_RUST)
        return patch_rust(patch, edit);
    if (language == LANGUAGE_GO || language == LANGUAGE_FORTRAN)
        return language == LANGUAGE_GO ? patch_go(patch, edit) : patch_fortran(patch, edit);
    if (language != LANGUAGE_C && language != LANGUAGE_CXX &&
        edit->target != edit->example->allocation)
        return REFUSE(patch, "patches are made for C, C++, Rust, Go and Fortran only");
    if (edit->kind == EDIT_RECORD)
        return patch_c_record(patch, edit);
    if (edit->kind == EDIT_VARIABLE)
        return patch_c_variable(patch, edit);
    return edit->kind == EDIT_BLOCKS ? patch_c_blocks(patch, edit) : patch_c_array(patch, edit);
}

size_t patch_add(struct patch *patch, const struct finding *finding, struct buffer *why)
{
    size_t made = 0;
    VEC_EACH (edit, &finding->advice.edits) {
        size_t before = patch->splices.count, claims = patch->claims.count;
        buffer_truncate(&patch->refusal, 0);
        if (make_edit(patch, edit)) {
            made++;
            continue;
        }
        patch->splices.count = before;
        patch->claims.count = claims;
        if (!strstr(buffer_text(why), buffer_text(&patch->refusal)))
            buffer_printf(why, "%s%s", why->size ? "; " : "", buffer_text(&patch->refusal));
    }
    if (!finding->advice.edits.count)
        buffer_puts(
            why,
            finding->in_kernel ? "the data is the kernel's, which is never patched"
            : finding->verdict == VERDICT_TRUE_SHARING ? "it is true sharing, which no layout mends"
            : finding->verdict == VERDICT_UNCLEAR ? "too little was sampled to tell what to change"
            : finding_runtime_field(finding)
                ? "no patch is made for Java or Python"
                : "the debug information shows no declaration of yours that would part the data");
    patch->failed |= patch->refusal.failed || why->failed;
    return made;
}
