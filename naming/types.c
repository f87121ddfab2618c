/* Questions about a type, whichever reader gave it. Sizes and members are in type_members.c. */
#include "naming/types.h"

#include <string.h>

#include "base/text.h"

void types_init(struct types *types, const struct type_reader *reader, struct name_store *store)
{
    *types = (struct types){
        .reader = reader,
        .store = store,
        .nothing = {.name = "void", .before = "void", .after = "", .alignment = 1, .types = types},
    };
    types->nothing.core = &types->nothing;
}

struct type *type_make(const struct type *whole, enum type_kind kind, struct type *target,
                       uint64_t size)
{
    struct type *type = STORE_NEW(whole->types->store, struct type);
    if (!type)
        return &whole->types->nothing;
    const char *name = target ? target->name : whole->name;
    *type = (struct type){kind,
                          whole->language,
                          name,
                          name,
                          "",
                          target,
                          .stated_size = size,
                          .stated_alignment = sizeof(uint64_t),
                          .types = whole->types};
    return type;
}

struct type *type_definition(struct type *record)
{
    const struct type_reader *reader = record->types->reader;
    struct type *definition =
        record->is_only_declared && reader->definition ? reader->definition(record) : NULL;
    return definition ? definition : record;
}

struct type *type_argument(struct type *record)
{
    const struct type_reader *reader = record->types->reader;
    return record->origin && reader->argument ? reader->argument(record) : NULL;
}

const struct declaration *type_declaration(const struct type *record, void *origin)
{
    const struct type_reader *reader = record->types->reader;
    return origin && reader->declaration ? reader->declaration(record, origin) : NULL;
}

const char *type_record_name(const struct type *type)
{
    struct type *core = type->core;
    const struct type_reader *reader = core->types->reader;
    if (core->kind != TYPE_RECORD)
        return NULL;
    if (core->language == LANGUAGE_FORTRAN && text_starts_with(core->name, "type("))
        return store_printf(core->types->store, "%.*s", (int)strcspn(core->name, ")") - 5,
                            core->name + 5);
    if (core->language != LANGUAGE_C && !core->is_anonymous)
        return core->name;
    const char *name = reader->typedef_name ? reader->typedef_name(core) : NULL;
    if (name)
        return name;
    for (; type->kind == TYPE_ALIAS; type = type->target)
        if (!type->is_anonymous)
            name = type->name;
    if (core->is_anonymous)
        return name;
    const char *keyword_end = strchr(core->name, ' ');
    return keyword_end && text_compare(name, keyword_end + 1) == 0 ? name : core->name;
}

const struct type *type_unqualified(const struct type *type)
{
    while (type->kind == TYPE_ALIAS && type->is_anonymous &&
           type->target->is_primitive == type->is_primitive)
        type = type->target;
    return type;
}
