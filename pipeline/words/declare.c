/* An edit as code, written from the debug information alone. The patch has the user's own text. */
#include <inttypes.h>
#include <string.h>

#include "pipeline/words/advice.h"
#include "pipeline/words/dialects.h"

enum {
    LONGEST_CODE = 200, /* of a type */
};

/* "long[4]" declares "long name[4]". Gives where the dimensions start. */
static const char *declare_name(const char *type, const char *name, struct buffer *code)
{
    const char *dimensions = type + strlen(type);
    while (dimensions > type && dimensions[-1] == ']' &&
           memrchr(type, '[', (size_t)(dimensions - type)))
        dimensions = memrchr(type, '[', (size_t)(dimensions - type));
    buffer_printf(code, "%.*s %s", (int)min_u64((size_t)(dimensions - type), LONGEST_CODE), type,
                  name);
    return dimensions;
}

static void declare_array(const struct edit *edit, const char *name, struct buffer *code)
{
    if (edit->array && edit->array->element) {
        const char *dimensions = declare_name(edit->array->name, name, code);
        for (uint32_t i = 0; *dimensions; i++) {
            int length = (int)strcspn(dimensions, "]");
            buffer_printf(code, "%.*s", length, dimensions);
            if (edit->kind == EDIT_ROWS && i == edit->subscripts)
                buffer_printf(code, " + %" PRIu64, edit->factor);
            buffer_puts(code, "]");
            dimensions += length + 1;
        }
        buffer_printf(code, edit->kind == EDIT_ROWS ? ";\n" : "[%" PRIu64 "]; ", edit->factor);
    } else if (edit->kind == EDIT_ELEMENTS) {
        buffer_puts(code, "typedef ");
        declare_name(edit->type->name, "padded", code);
        buffer_printf(code, "[%" PRIu64 "]; ", edit->factor);
    }
    if (edit->kind == EDIT_ELEMENTS)
        buffer_printf(code, "/* %s[i] becomes %s[i][0] */\n", name, name);
}

void declare_edit(const struct edit *edit, struct buffer *code)
{
    enum language language = edit->example->language;
    const char *name = edit->target ? edit->target->name : NULL;
    if (!edit_is_ready(edit) || language == LANGUAGE_UNKNOWN || edit->kind == EDIT_BLOCKS)
        return;
    if (edit->kind == EDIT_RECORD) {
        struct relayout change = edit_relayout(edit);
        spell_relayout(&change, code);
    } else if (language == LANGUAGE_RUST && !strstr(buffer_text(code), "struct Padded<T>")) {
        buffer_printf(code, "#[repr(align(%u))]\nstruct Padded<T>(T);\n", edit->line_size);
    } else if (declare_in_dialect(edit, code) || language == LANGUAGE_RUST || !name ||
               !edit->type || !edit->type->name) {
        return;
    } else if (edit->kind == EDIT_VARIABLE) {
        struct alignment_words alignment = alignment_spelling(edit->target);
        buffer_printf(code, "%s%u%s ", alignment.before, edit->line_size, alignment.after);
        buffer_printf(code, "%s; /* and the rest, as before */\n",
                      declare_name(edit->type->name, name, code));
    } else {
        declare_array(edit, name, code);
    }
}
