#include "symbols/own_text.h"

#include "base/text.h"

static bool read_lines(const struct perf_file *file, const struct own_part *part, own_line_fn *take,
                       void *context, struct error *error)
{
    struct buffer text = {0};
    char *rest = buffer_extend(&text, part->size);
    bool ok =
        rest ? perf_file_read_part(file, part, 0, rest, part->size, error) : FAIL_MEMORY(error);
    for (const char *line; ok && (line = text_next_line(&rest));)
        ok = take(context, line) || FAIL_MEMORY(error);
    buffer_free(&text);
    return ok;
}

bool own_text_read(const struct perf_file *file, enum own_part_tag tag, uint32_t version,
                   own_line_fn *take, void *context, struct warnings *warnings, struct error *error)
{
    for (const struct own_part *part = NULL; (part = perf_file_part(file, tag, part));) {
        if (part->version != version)
            warnings_add(warnings, "%s: some of its names need a newer auxc2c, and were left out.",
                         file->path);
        else if (part->size && !read_lines(file, part, take, context, error))
            return false;
    }
    return true;
}
