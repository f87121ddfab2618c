/* A class's name and fields. */
#include <ctype.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "collect/capture/runtimes/jvm.h"

enum {
    MOST_CLASSES = 1 << 17,
    MOST_SUPERCLASSES = 64,
    MOST_FIELDS = 4096,
    LONGEST_FIELD_TABLE = 1 << 20,
    ARRAY_ITEMS = 4, /* where HotSpot's arrays of small numbers begin, after their length */
    ACCESS_STATIC = 8,
};

#define ATOMICS "java.util.concurrent.atomic."

struct class_entry {
    uint64_t klass;
    struct java_class *class; /* NULL for an address that is none */
};

struct field_entry {
    uint32_t access, name, signature, offset;
};

struct field_reader {
    struct jvm *jvm;
    struct arena arena;
    VEC(struct runtime_field) fields;
    bool wants_statics;
};

static const struct primitive {
    char letter;
    uint8_t size;
    const char *name;
} primitives[] = {{'Z', 1, "boolean"}, {'B', 1, "byte"}, {'C', 2, "char"},  {'S', 2, "short"},
                  {'I', 4, "int"},     {'J', 8, "long"}, {'F', 4, "float"}, {'D', 8, "double"}};

void java_classes_init(struct jvm *jvm)
{
    jvm->classes = jvm->checked_classes = TABLE_OF(struct class_entry, uint64_t);
}

static const struct primitive *primitive_of(char letter)
{
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (primitives[i].letter == letter)
            return &primitives[i];
    return NULL;
}

/* A hidden class, such as a lambda's, ends in an address, which differs from run to run. */
static void append_class(const char *name, struct buffer *out)
{
    for (const char *at = name; *at && *at != ';' && !text_starts_with(at, "+0x"); at++) {
        bool is_nested = *at == '$' && at > name && at[-1] != '$' && isupper((uint8_t)at[1]);
        buffer_u8(out, *at == '/' || is_nested ? '.' : (uint8_t)*at);
    }
}

static void spell_signature(const char *signature, struct buffer *out)
{
    size_t dimensions = strspn(signature, "[");
    const char *element = signature + dimensions;
    buffer_truncate(out, 0);
    if (primitive_of(*element))
        buffer_puts(out, primitive_of(*element)->name);
    else
        append_class(element + (*element == 'L'), out);
    while (dimensions--)
        buffer_puts(out, "[]");
}

void java_spell_class(const char *name, struct buffer *out)
{
    buffer_truncate(out, 0);
    if (name[0] == '[')
        spell_signature(name, out);
    else
        append_class(name, out);
}

bool java_is_library(const char *class_name)
{
    static const char *const packages[] = {"java.",    "javax.",  "jdk.",  "sun.",
                                           "com.sun.", "kotlin.", "scala."};
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        if (text_starts_with(class_name, packages[i]))
            return true;
    return false;
}

/* It lasts until the scratch texts are used again. */
static const char *name_of(struct jvm *jvm, uint64_t klass)
{
    uint64_t symbol = remote_word(jvm->remote, klass + jvm->vm.at.klass_name);
    if (!hotspot_symbol(&jvm->vm, jvm->remote, symbol, &jvm->texts[0]))
        return NULL;
    java_spell_class(jvm->texts[0].bytes, &jvm->texts[1]);
    return buffer_text(&jvm->texts[1]);
}

/* An instance's layout helper is its size. An array's is negative, and has two sizes in it. */
static bool read_class(struct jvm *jvm, struct java_class *class)
{
    const struct hotspot_layout *at = &jvm->vm.at;
    struct remote *remote = jvm->remote;
    uint32_t helper = (uint32_t) class->layout_helper;
    bool is_array = class->layout_helper < 0;
    if (is_array && ((helper & 0xff) > 3 || bits_of(helper, 16, 23) > 32 ||
                     bits_of(helper, 16, 23) < java_header_size(&jvm->vm) + 4))
        return false;
    if (!is_array && remote_word(remote, remote_word(remote, class->klass + at->klass_pool) +
                                             at->pool_holder) != class->klass)
        return false;
    const char *name = name_of(jvm, class->klass);
    if (!name || is_array != (jvm->texts[0].bytes[0] == '['))
        return false;
    class->type = hash_string(name);
    class->is_mirror = strcmp(name, "java.lang.Class") == 0;
    class->size = is_array ? bits_of(helper, 16, 23) : helper & ~7u;
    class->element_size = is_array ? 1u << (helper & 0xff) : 0;
    return true;
}

static struct java_class *check_class(struct jvm *jvm, uint64_t klass)
{
    struct java_class class = {.klass = klass};
    class.name_symbol = remote_word(jvm->remote, klass + jvm->vm.at.klass_name);
    if (!class.name_symbol)
        return NULL;
    class.layout_helper = (int32_t)remote_number(jvm->remote, klass + jvm->vm.at.klass_layout, 4);
    struct class_entry *entry = table_find(&jvm->classes, &klass);
    if (entry && entry->class && entry->class->name_symbol == class.name_symbol &&
        entry->class->layout_helper == class.layout_helper)
        return entry->class;
    if (jvm->classes.count >= MOST_CLASSES || !read_class(jvm, &class) ||
        !(entry = table_insert(&jvm->classes, &klass, NULL)))
        return NULL;
    return entry->class = arena_copy(&jvm->arena, &class, 1, sizeof class);
}

struct java_class *java_class_at(struct jvm *jvm, uint64_t klass)
{
    bool added;
    struct class_entry *entry =
        klass && klass % 8 == 0 ? table_insert(&jvm->checked_classes, &klass, &added) : NULL;
    if (entry && added)
        entry->class = check_class(jvm, klass);
    return entry ? entry->class : NULL;
}

/* Up to 20, six 16-bit numbers for each. The offset is in the last two, above a tag. */
static struct field_entry next_in_array(struct cursor *table)
{
    struct field_entry entry = {.access = cursor_u16(table)};
    entry.name = cursor_u16(table);
    entry.signature = cursor_u16(table);
    cursor_u16(table);
    entry.offset = cursor_u16(table);
    entry.offset = (entry.offset | (uint32_t)cursor_u16(table) << 16) >> 2;
    return entry;
}

static struct field_entry next_in_stream(const struct hotspot *vm, struct cursor *stream)
{
    /* An initial value, a generic signature and a group of @Contended each take a number. */
    const uint32_t optional = 1u << 0 | 1u << 2 | 1u << 4;
    struct field_entry entry = {.name = hotspot_number(vm, stream)};
    entry.signature = hotspot_number(vm, stream);
    entry.offset = hotspot_number(vm, stream);
    entry.access = hotspot_number(vm, stream);
    for (int more = __builtin_popcount(hotspot_number(vm, stream) & optional); more; more--)
        hotspot_number(vm, stream);
    return entry;
}

static bool add_field(struct field_reader *reader, uint64_t pool, const char *declarer,
                      struct field_entry entry)
{
    struct jvm *jvm = reader->jvm;
    struct buffer *text = &jvm->texts[0];
    uint32_t access = entry.access;
    struct runtime_field field = {
        .declarer = declarer, .offset = entry.offset, .is_library = java_is_library(declarer)};
    if (reader->fields.count >= MOST_FIELDS || entry.offset > INT32_MAX ||
        !hotspot_constant(&jvm->vm, jvm->remote, pool, entry.name, text))
        return false;
    field.name = arena_strdup(&reader->arena, text->bytes);
    if (!hotspot_constant(&jvm->vm, jvm->remote, pool, entry.signature, text))
        return false;
    const struct primitive *primitive = primitive_of(text->bytes[0]);
    field.size = primitive ? primitive->size : jvm->vm.oops.is_used ? 4 : 8;
    spell_signature(text->bytes, &jvm->texts[1]);
    field.type = arena_strdup(&reader->arena, buffer_text(&jvm->texts[1]));
    field.modifiers =
        arena_printf(&reader->arena, "%s%s%s%s%s%s%s", access & 1 ? "public " : "",
                     access & 2 ? "private " : "", access & 4 ? "protected " : "",
                     access & ACCESS_STATIC ? "static " : "", access & 0x10 ? "final " : "",
                     access & 0x80 ? "transient " : "", access & 0x40 ? "volatile " : "");
    return field.name && field.type && field.modifiers && VEC_PUSH(&reader->fields, field);
}

/* Those that the JVM adds for itself come last, and are left out. */
static bool read_own_fields(struct field_reader *reader, uint64_t klass)
{
    struct jvm *jvm = reader->jvm;
    const struct hotspot *vm = &jvm->vm;
    bool is_stream = vm->at.field_stream != HOTSPOT_LACKS;
    uint64_t table =
        remote_word(jvm->remote, klass + (is_stream ? vm->at.field_stream : vm->at.field_array));
    uint64_t size = remote_number(jvm->remote, table, 4) * (is_stream ? 1 : 2);
    uint64_t pool = remote_word(jvm->remote, klass + vm->at.klass_pool);
    const char *declarer = name_of(jvm, klass);
    if (!declarer || !(declarer = arena_strdup(&reader->arena, declarer)) ||
        size > LONGEST_FIELD_TABLE ||
        !remote_bytes(jvm->remote, table + ARRAY_ITEMS, size, &jvm->bytes))
        return false;
    struct cursor rest = cursor_over(jvm->bytes.bytes, size);
    uint64_t count = is_stream ? hotspot_number(vm, &rest)
                               : remote_number(jvm->remote, klass + vm->at.field_count, 2);
    if (is_stream)
        hotspot_number(vm, &rest);
    for (; count; count--) {
        struct field_entry entry = is_stream ? next_in_stream(vm, &rest) : next_in_array(&rest);
        if (rest.failed || (((entry.access & ACCESS_STATIC) != 0) == reader->wants_statics &&
                            !add_field(reader, pool, declarer, entry)))
            return false;
    }
    return true;
}

static bool read_fields(struct field_reader *reader, const struct java_class *class,
                        const char *name)
{
    struct jvm *jvm = reader->jvm;
    uint32_t header = java_header_size(&jvm->vm);
    if (!VEC_PUSH(&reader->fields,
                  (struct runtime_field){"(header)", "", "", name, 0, header, true}))
        return false;
    if (class->element_size) {
        const char *element = arena_strndup(&reader->arena, name, strlen(name) - strlen("[]"));
        return element &&
               VEC_PUSH(&reader->fields,
                        (struct runtime_field){"length", "int", "", name, header, 4, true}) &&
               VEC_PUSH(&reader->fields,
                        (struct runtime_field){"[]", element, "", name, (uint32_t) class->size,
                                               class->element_size, true});
    }
    uint64_t klass = class->klass;
    for (unsigned depth = 0; klass; depth++) {
        if (depth == MOST_SUPERCLASSES || !read_own_fields(reader, klass))
            return false;
        klass =
            reader->wants_statics ? 0 : remote_word(jvm->remote, klass + jvm->vm.at.klass_super);
    }
    return true;
}

static int by_offset(const void *left, const void *right)
{
    return compare_u64(((const struct runtime_field *)left)->offset,
                       ((const struct runtime_field *)right)->offset);
}

static bool are_apart(const struct field_reader *reader)
{
    const struct runtime_field *fields = reader->fields.items;
    for (size_t i = 1; i < reader->fields.count; i++)
        if (fields[i].offset < fields[i - 1].offset + fields[i - 1].size)
            return false;
    return true;
}

static bool is_atomic_array(const char *type)
{
    return text_starts_with(type, ATOMICS) && text_ends_with(type, "Array");
}

static bool find_links(const struct field_reader *reader, struct java_class *class,
                       struct java_layout *layout)
{
    VEC(struct java_link) links = {0};
    bool ok = true;
    VEC_EACH (field, &reader->fields) {
        bool is_array = text_ends_with(field->type, "[]");
        struct java_link link = {
            field->offset, (uint32_t)(field - reader->fields.items), hash_string(field->type),
            hash_combine(hash_string(field->declarer), hash_string(field->name)),
            is_atomic_array(field->type)};
        if (is_array && is_atomic_array(field->declarer) && !reader->wants_statics)
            class->array = link;
        /* The compiler's fields for captured variables are not the user's names. */
        else if (!field->is_library && !strchr(field->name, '$') &&
                 (is_array || text_starts_with(field->type, ATOMICS)))
            ok &= VEC_PUSH(&links, link);
    }
    if (links.count)
        layout->links.items =
            arena_copy(&reader->jvm->arena, links.items, links.count, sizeof *links.items);
    layout->links.count = layout->links.items ? links.count : 0;
    VEC_FREE(&links);
    return ok;
}

const struct java_layout *java_layout_of(struct jvm *jvm, struct java_class *class, bool statics)
{
    struct java_layout *layout = statics ? &class->statics : &class->instance;
    if (layout->kind)
        return layout;
    struct field_reader reader = {.jvm = jvm, .wants_statics = statics};
    const char *name = name_of(jvm, class->klass);
    bool ok =
        name && (name = arena_strdup(&reader.arena, name)) && read_fields(&reader, class, name);
    VEC_SORT(&reader.fields, by_offset);
    enum runtime_form form = class->element_size ? FORM_ARRAY : FORM_INSTANCE;
    if (ok && are_apart(&reader) && find_links(&reader, class, layout))
        layout->kind =
            name_log_kind(jvm->census->log, statics ? FORM_STATICS : form, java_is_library(name),
                          name, reader.fields.items, reader.fields.count);
    VEC_FREE(&reader.fields);
    arena_free(&reader.arena);
    return layout->kind ? layout : NULL;
}
