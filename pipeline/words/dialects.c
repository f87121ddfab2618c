#include "pipeline/words/dialects.h"

#include <inttypes.h>
#include <string.h>

#include "naming/go.h"

static void declare_go(const struct edit *edit, const char *name, struct buffer *code)
{
    const char *package = edit->target->package;
    if (edit->kind == EDIT_VARIABLE) {
        buffer_printf(code, "var %s struct {\n    _ [%u]byte\n    v ", name, edit->line_size);
        go_append_source(code, edit->type->name, package);
        buffer_printf(code, "\n    _ [%u]byte\n} // %s becomes %s.v\n", edit->line_size, name,
                      name);
        return;
    }
    buffer_printf(code, "%s%s ", edit->target->scope == SCOPE_MEMBER ? "" : "var ", name);
    const struct type_layout *array = edit->array;
    for (uint32_t i = 0; i < edit->subscripts; i++, array = array ? array->element : NULL)
        if (array && array->element && array->element->size)
            buffer_printf(code, "[%" PRIu64 "]", array->size / array->element->size);
        else
            buffer_puts(code, "[]");
    buffer_printf(code, "[%" PRIu64 "]", edit->factor);
    go_append_source(code, edit->type->name, package);
    buffer_printf(code, " // %s[i] becomes %s[i][0]\n", name, name);
}

/* The bounds end an array's name: "real(8) (2,8)". */
static void declare_fortran(const struct edit *edit, const char *name, struct buffer *code)
{
    const char *type = edit->array && edit->array->element ? edit->array->name : NULL;
    const char *bounds = type ? strrchr(type, '(') : name_last_subscripts(edit->example->pattern);
    if (edit->kind == EDIT_VARIABLE && edit->factor) {
        fortran_append_source(code, edit->type->name);
        buffer_printf(code, " :: %s(%" PRIu64 ") ! %s becomes %s(%" PRIu64 ")\n", name,
                      2 * edit->factor + 1, name, name, edit->factor + 1);
    } else if (edit->kind == EDIT_ROWS && type && bounds && strrchr(edit->type->name, '(')) {
        const char *column = strrchr(edit->type->name, '(');
        int length = (int)min_u64(strcspn(column, ")"), strlen(bounds));
        buffer_printf(code, "%.*s:: %s%.*s + %" PRIu64 "%s\n", (int)(bounds - type), type, name,
                      length, bounds, edit->factor, bounds + length);
    } else if (edit->kind == EDIT_ELEMENTS && bounds) {
        fortran_append_source(code, edit->type->name);
        if (type)
            buffer_printf(code, " :: %s(%" PRIu64 ",%s", name, edit->factor, bounds + 1);
        else
            buffer_printf(code, ", allocatable :: %s(:,%.*s) ! allocate(%s(%" PRIu64 ", ...))\n",
                          name, (int)strcspn(bounds + 1, ")"), bounds + 1, name, edit->factor);
        buffer_printf(code, "%s! %s(...) becomes %s(1, ...)\n", type ? " " : "", name, name);
    }
}

bool declare_in_dialect(const struct edit *edit, struct buffer *code)
{
    enum language language = edit->example->language;
    if (language_can_align(language))
        return false;
    if (edit->target && edit->target->name && edit->type && edit->type->name)
        (language == LANGUAGE_GO ? declare_go : declare_fortran)(edit, edit->target->name, code);
    return true;
}

const char *dialect_alternative(const struct edit *edit)
{
    const struct data_name *data = edit->example;
    if (data->language != LANGUAGE_FORTRAN ||
        (edit->kind != EDIT_ELEMENTS && edit->kind != EDIT_RANGES))
        return NULL;
    return data->pattern && strstr(data->pattern, ":,:")
               ? "Or accumulate in a private array, with a reduction clause; or make the thread's "
                 "index the last, since the first varies fastest in memory"
               : "Or accumulate in a private variable, with a reduction clause";
}
