#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "naming/path.h"
#include "naming/runtimes.h"

enum {
    OBJECT_ALIGNMENT = 8,
};

/* The arrays of one kind have many sizes. */
struct class_key {
    const struct runtime_kind *kind;
    uint64_t size;
};

struct class_type {
    struct class_key key;
    struct type *type;
};

struct class_origin {
    struct declaration declared;
    struct class_key key;
};

static struct type *new_type(struct types *types, enum type_kind kind, const char *name,
                             uint64_t size)
{
    struct type *type = STORE_NEW(types->store, struct type);
    if (!type)
        return &types->nothing;
    *type = (struct type){.kind = kind,
                          .language = LANGUAGE_JAVA,
                          .name = name,
                          .before = name,
                          .after = "",
                          .stated_size = size,
                          .types = types};
    return type;
}

static struct type *type_of_field(struct types *types, const struct runtime_field *field)
{
    struct type *type =
        new_type(types, TYPE_SCALAR, *field->type ? field->type : "header", field->size);
    if (type->kind == TYPE_SCALAR)
        type->before = store_printf(types->store, "%s%s", field->modifiers, type->name);
    return type;
}

static struct type *elements_of(struct types *types, const struct runtime_field *field,
                                uint64_t object_size)
{
    struct type *array = new_type(types, TYPE_ARRAY, field->declarer, 0);
    if (array->kind == TYPE_ARRAY) {
        array->target = type_of_field(types, field);
        array->count = (object_size - field->offset) / field->size;
    }
    return array;
}

static void read_members(struct type *record, member_list *list, unsigned depth)
{
    struct types *types = record->types;
    const struct class_key *key = &((const struct class_origin *)record->origin)->key;
    const struct runtime_kind *kind = key->kind;
    VEC_EACH (field, &kind->fields) {
        if (field->offset + field->size > key->size)
            break;
        bool is_rest =
            kind->form == FORM_ARRAY && field + 1 == kind->fields.items + kind->fields.count;
        struct type *type = type_complete_below(
            is_rest ? elements_of(types, field, key->size) : type_of_field(types, field), depth);
        struct declaration declared = {
            .name = field->name,
            .language = LANGUAGE_JAVA,
            .scope = kind->form == FORM_STATICS ? SCOPE_UNIT : SCOPE_MEMBER,
            .is_library = field->is_library,
            .at = field->declarer,
        };
        STORE_PUSH(
            types->store, list,
            (struct member){.name = is_rest ? NULL : field->name,
                            .type = type,
                            .offset = field->offset,
                            .size = type->size,
                            .alignment = type->alignment,
                            .origin = store_copy(types->store, &declared, 1, sizeof declared)});
    }
}

static const struct declaration *declaration_of(const struct type *record, void *origin)
{
    (void)record;
    return origin;
}

void java_types_init(struct java_types *types, struct name_store *store)
{
    static const struct type_reader reader = {.members = read_members,
                                              .declaration = declaration_of};
    types_init(&types->common, &reader, store);
    types->by_kind = TABLE_OF(struct class_type, struct class_key);
}

void java_types_free(struct java_types *types)
{
    table_free(&types->by_kind);
}

/* Everybody knows the package of AtomicLong. */
static const char *class_name(const struct runtime_kind *kind)
{
    const char *name = kind->name;
    while (kind->is_library && islower((uint8_t)*name) && strchr(name, '.'))
        name = strchr(name, '.') + 1;
    return name;
}

static struct type *type_of_object(struct java_types *types, const struct runtime_object *object)
{
    struct name_store *store = types->common.store;
    const struct runtime_kind *kind = object->kind;
    struct class_origin origin = {
        {.name = kind->name, .language = LANGUAGE_JAVA, .is_library = kind->is_library},
        {kind, object->size}};
    struct class_type *entry = store_insert(store, &types->by_kind, &origin.key, NULL);
    if (!entry || entry->type)
        return entry ? entry->type : &types->common.nothing;
    void *kept = store_copy(store, &origin, 1, sizeof origin);
    entry->type = kept ? new_type(&types->common, TYPE_RECORD, class_name(kind),
                                  align_up(object->size, OBJECT_ALIGNMENT))
                       : &types->common.nothing;
    entry->type->origin = entry->type->kind == TYPE_RECORD ? kept : NULL;
    return entry->type;
}

static const char *root_of(struct name_store *store, const struct runtime_object *object)
{
    const char *name = class_name(object->kind);
    if (object->holder)
        return store_printf(store, "%s.%s", object->holder->declarer, object->holder->name);
    if (object->kind->form != FORM_ARRAY || !text_ends_with(name, "[]"))
        return name;
    return store_printf(store, "%.*s array", (int)(strlen(name) - strlen("[]")), name);
}

static void name_card(struct name_store *store, const struct runtime_object *object,
                      const struct data_query *query, struct data_name *name)
{
    name->kind = OBJECT_MAPPING;
    name->array = name->type = "the collector's card table";
    name->field = name->pattern = store_printf(store, "%s[]", name->array);
    name->field_type = name->element_type = "byte";
    name->field_extent = name->element = (struct extent){query->address, 1};
    name->role = object->kind->form == FORM_CARDS ? ROLE_CARD : ROLE_TESTED_CARD;
}

/* Every call on one reads its header, which no layout can part from its value. */
static bool is_atomic(const struct runtime_kind *kind)
{
    return kind->form == FORM_INSTANCE &&
           text_starts_with(kind->name, "java.util.concurrent.atomic.Atomic");
}

void java_name_data(struct java_types *types, const struct runtime_object *object,
                    const struct data_query *query, struct data_name *name)
{
    struct name_store *store = types->common.store;
    enum runtime_form form = object->kind->form;
    struct path path;
    *name = (struct data_name){.kind = OBJECT_HEAP,
                               .bounds = {object->start, object->size},
                               .language = LANGUAGE_JAVA,
                               .reached_by = "the JVM's own tables"};
    if (form == FORM_CARDS || form == FORM_TESTED_CARDS) {
        name_card(store, object, query, name);
        return;
    }
    if (form == FORM_PROFILE) {
        name->kind = OBJECT_MAPPING;
        name->type = name->field = name->pattern = "the JIT compiler's counters";
        name->role = ROLE_PROFILE;
        return;
    }
    if (!path_find(type_of_object(types, object), query->address - object->start, query->size,
                   &path))
        return;
    name->type = root_of(store, object);
    path_describe(&path, 0, name->type, query->address, name);
    if (is_atomic(object->kind)) {
        name->field = name->pattern = name->type;
        name->field_type = path.steps[0].type->name;
        name->field_extent = name->bounds;
        name->is_primitive = true;
    } else if (path.count > 1 && !path.steps[1].start) {
        name->role = ROLE_HEADER;
    }
}
