/* Reads what a type is called and what it refers to. Members are in dwarf_members.c. */
#include "naming/dwarf_types.h"

#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "naming/declaration.h"
#include "naming/fortran.h"
#include "naming/go.h"
#include "naming/vocabulary.h"

enum {
    MAX_DIMENSIONS = 16
};

struct type_key {
    const void *entry;
    uint64_t language;
};

struct type_entry {
    struct type_key key;
    struct type *type;
};

static struct type *read_type_of(struct dwarf_types *types, Dwarf_Die *die, enum language language,
                                 unsigned depth);

static void spell(struct type *type, const char *before, const char *after)
{
    type->before = before;
    type->after = after;
    type->name = *after ? store_printf(type->types->store, "%s%s", before, after) : before;
}

static const char *scalar_name(const char *name)
{
    const char *usual = name;
    if (!name)
        return "?";
    return name[usual_spelling(name, &usual)] ? name : usual;
}

static const char *scoped_name(struct type *type)
{
    if (type->language == LANGUAGE_C)
        return dwarf_diename(type->origin);
    const char *name = debug_qualified_name(dwarf_types_of(type)->info, type->origin);
    return name ? shorten_library_names(type->types->store, name) : NULL;
}

static void read_tagged(struct type *type, const char *keyword)
{
    struct name_store *store = type->types->store;
    const char *name = scoped_name(type);
    type->is_anonymous = !name;
    if (!name)
        name = store_printf(store, "%s {...}", keyword);
    else if (type->language == LANGUAGE_C)
        name = store_printf(store, "%s %s", keyword, name);
    else if (type->language == LANGUAGE_FORTRAN)
        name = store_printf(store, "type(%s)", name);
    spell(type, name, "");
}

bool is_closure_entry(Dwarf_Die *record, enum language language)
{
    const char *name = dwarf_diename(record);
    if (name)
        return text_starts_with(name, ".omp_data") || text_starts_with(name, "{closure") ||
               text_starts_with(name, "<lambda") || text_starts_with(name, "._anon");
    /* GCC's record of the variables that an OpenMP region shares. */
    if (dwarf_hasattr(record, DW_AT_artificial))
        return true;
    if (language != LANGUAGE_CXX)
        return false;
    DIE_EACH (child, record) {
        const char *member = dwarf_diename(child);
        if (member && (text_starts_with(member, "operator()") || !strcmp(member, "~<lambda>")))
            return true;
    }
    /* Clang leaves the call operator out, but only a lambda is a class without a name. */
    return dwarf_tag(record) == DW_TAG_class_type;
}

static void read_record(struct type *type)
{
    type->kind = TYPE_RECORD;
    type->is_union = dwarf_tag(type->origin) == DW_TAG_union_type;
    read_tagged(type, type->is_union ? "union" : "struct");
    type->is_closure = is_closure_entry(type->origin, type->language);
    if (type->language == LANGUAGE_RUST)
        /* Slices and trait objects are records too. */
        type->is_library = is_library_name(type->name) || strchr("&*", type->name[0]);
    else if (type->language == LANGUAGE_GO)
        type->is_library = is_go_opaque(type->name);
    else if (type->language == LANGUAGE_CXX && !type->is_closure)
        type->is_library = text_starts_with(type->name, "std::") ||
                           (is_library_name(type->name) &&
                            is_library_file(die_file(type->origin, DW_AT_decl_file)));
}

static void read_pointer(struct type *type, const char *sign)
{
    struct name_store *store = type->types->store;
    const struct type *target = type->target;
    const char *name = dwarf_diename(type->origin);
    type->kind = TYPE_POINTER;
    type->is_reference = sign[0] == '&' || (name && name[0] != '*');
    bool needs_brackets = target->after[0] == '[' || target->after[0] == '(';
    if (name && type->language != LANGUAGE_CXX)
        spell(type, name, "");
    else
        spell(type,
              store_printf(store, "%s%s%s%s", target->before,
                           text_ends_with(target->before, "*") ? "" : " ",
                           needs_brackets ? "(" : "", sign),
              store_printf(store, "%s%s", needs_brackets ? ")" : "", target->after));
}

static void read_qualified(struct type *type, const char *qualifier)
{
    struct name_store *store = type->types->store;
    const struct type *target = type->target;
    type->kind = TYPE_ALIAS;
    type->is_anonymous = true;
    /* GCC qualifies both an array and its elements. */
    if (target->kind == TYPE_ARRAY && strstr(target->before, qualifier))
        spell(type, target->before, target->after);
    else if (target->kind == TYPE_POINTER)
        spell(type, store_printf(store, "%s%s", target->before, qualifier), target->after);
    else
        spell(type, store_printf(store, "%s %s", qualifier, target->before), target->after);
}

static void make_array(struct type *type, struct type *element, uint64_t count)
{
    struct name_store *store = type->types->store;
    type->kind = TYPE_ARRAY;
    type->target = element;
    type->count = count;
    if (type->language == LANGUAGE_RUST)
        spell(type, store_printf(store, "[%s; %" PRIu64 "]", element->name, count), "");
    else if (type->language == LANGUAGE_GO)
        spell(type, store_printf(store, "[%" PRIu64 "]%s", count, element->name), "");
    else if (count)
        spell(type, element->before, store_printf(store, "[%" PRIu64 "]%s", count, element->after));
    else
        spell(type, element->before, store_printf(store, "[]%s", element->after));
}

static uint64_t dimension_of(Dwarf_Die *subrange)
{
    uint64_t count, last;
    if (die_number(subrange, DW_AT_count, &count))
        return count == UINT64_MAX ? 0 : count;
    return die_number(subrange, DW_AT_upper_bound, &last) ? last + 1 : 0;
}

static void read_array(struct type *type)
{
    uint64_t counts[MAX_DIMENSIONS] = {0};
    size_t dimensions = 0;
    DIE_EACH (child, type->origin)
        if (dwarf_tag(child) == DW_TAG_subrange_type && dimensions < MAX_DIMENSIONS)
            counts[dimensions++] = dimension_of(child);
    struct type *element = type->target;
    for (; dimensions > 1; dimensions--) {
        struct type *row = STORE_NEW(type->types->store, struct type);
        if (!row)
            return;
        *row = *type;
        make_array(row, element, counts[dimensions - 1]);
        element = row;
    }
    make_array(type, element, counts[0]);
}

static void read_function(struct type *type, unsigned depth)
{
    struct buffer list = {0};
    buffer_puts(&list, "(");
    DIE_EACH (child, type->origin) {
        bool is_rest = dwarf_tag(child) == DW_TAG_unspecified_parameters;
        buffer_printf(
            &list, "%s%s", list.size > 1 ? ", " : "",
            is_rest ? "..."
                    : read_type_of(dwarf_types_of(type), child, type->language, depth + 1)->name);
    }
    buffer_puts(&list, list.size > 1 ? ")" : "void)");
    spell(type, type->target->name, store_text(type->types->store, &list));
}

static void read_scalar(struct type *type, const char *name)
{
    struct name_store *store = type->types->store;
    uint64_t encoding = 0, size = 0;
    die_number(type->origin, DW_AT_encoding, &encoding);
    die_number(type->origin, DW_AT_byte_size, &size);
    type->kind = TYPE_SCALAR;
    if (encoding == DW_ATE_complex_float)
        type->stated_alignment = size / 2 & -(size / 2);
    if (dwarf_tag(type->origin) == DW_TAG_string_type) {
        type->stated_alignment = 1;
        name = size ? store_printf(store, "character(%" PRIu64 ")", size) : "character(*)";
    }
    name = scalar_name(name);
    spell(type, type->language == LANGUAGE_FORTRAN ? fortran_scalar_name(store, name) : name, "");
}

static void read_type(struct type *type, unsigned depth)
{
    const char *name = dwarf_diename(type->origin);
    type->target = read_type_of(dwarf_types_of(type), type->origin, type->language, depth + 1);
    switch (dwarf_tag(type->origin)) {
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        read_record(type);
        break;
    case DW_TAG_enumeration_type:
        type->kind = TYPE_SCALAR;
        read_tagged(type, "enum");
        break;
    case DW_TAG_pointer_type:
        read_pointer(type, "*");
        break;
    case DW_TAG_reference_type:
        read_pointer(type, "&");
        break;
    case DW_TAG_rvalue_reference_type:
        read_pointer(type, "&&");
        break;
    case DW_TAG_typedef:
        type->kind = TYPE_ALIAS;
        spell(type, name ? scoped_name(type) : type->target->name, "");
        break;
    case DW_TAG_const_type:
        read_qualified(type, "const");
        break;
    case DW_TAG_volatile_type:
        read_qualified(type, "volatile");
        break;
    case DW_TAG_restrict_type:
        read_qualified(type, "__restrict");
        break;
    case DW_TAG_atomic_type:
        read_qualified(type, "_Atomic");
        type->is_atomic = true;
        break;
    case DW_TAG_array_type:
        if (type->language == LANGUAGE_FORTRAN)
            fortran_read_array(type);
        else
            read_array(type);
        break;
    case DW_TAG_common_block:
        fortran_read_common_block(type);
        break;
    case DW_TAG_subroutine_type:
        read_function(type, depth);
        break;
    default:
        read_scalar(type, name);
    }
}

static void read_stated_layout(struct type *type)
{
    Dwarf_Die unit;
    uint8_t address_size;
    type->is_only_declared = dwarf_hasattr(type->origin, DW_AT_declaration);
    die_number(type->origin, DW_AT_byte_size, &type->stated_size);
    die_number(type->origin, DW_AT_alignment, &type->stated_alignment);
    if (!type->stated_size && dwarf_diecu(type->origin, &unit, &address_size, NULL) &&
        (type->kind == TYPE_POINTER || dwarf_tag(type->origin) == DW_TAG_ptr_to_member_type))
        type->stated_size = address_size;
}

static struct type *type_at(struct dwarf_types *types, Dwarf_Die *die, enum language language,
                            unsigned depth)
{
    /* The units that dwz shares between others have no language. */
    enum language own = die_language(die);
    struct type_key key = {die->addr, own != LANGUAGE_UNKNOWN ? own : language};
    struct type_entry *entry = store_insert(types->common.store, &types->by_entry, &key, NULL);
    if (!entry || depth >= LIMIT_TYPE_DEPTH)
        return &types->common.nothing;
    if (entry->type)
        return entry->type;
    struct type *type = STORE_NEW(types->common.store, struct type);
    Dwarf_Die *origin = store_copy(types->common.store, die, 1, sizeof *die);
    if (!type || !origin)
        return &types->common.nothing;
    /* Until it is read, a type that refers to itself finds void. */
    entry->type = &types->common.nothing;
    size_t index = table_index(&types->by_entry, entry);
    *type = (struct type){
        .types = &types->common, .origin = origin, .language = (enum language)key.language};
    spell(type, "?", "");
    read_type(type, depth);
    read_stated_layout(type);
    ((struct type_entry *)table_at(&types->by_entry, index))->type = type;
    return type;
}

static struct type *read_type_of(struct dwarf_types *types, Dwarf_Die *die, enum language language,
                                 unsigned depth)
{
    Dwarf_Die entry, described;
    if (!debug_reference(types->info, die, DW_AT_type, &entry))
        return &types->common.nothing;
    if (debug_reference(types->info, &entry, DW_AT_signature, &described))
        entry = described;
    return type_at(types, &entry, language, depth);
}

struct type *type_of(struct dwarf_types *types, Dwarf_Die *die, enum language language)
{
    if (dwarf_tag(die) == DW_TAG_common_block)
        return type_at(types, die, language, 0);
    return read_type_of(types, die, language, 0);
}

struct type *dwarf_type_at(struct dwarf_types *types, Dwarf_Die *die, enum language language)
{
    return type_at(types, die, language, 0);
}

static struct type *find_definition(struct type *record)
{
    struct dwarf_types *types = dwarf_types_of(record);
    Dwarf_Die definition;
    if (!debug_definition(types->info, debug_definition_key(types->info, record->origin),
                          &definition))
        return types->define_elsewhere(record);
    return type_at(types, &definition, record->language, 0);
}

static struct type *first_argument(struct type *record)
{
    DIE_EACH (child, record->origin)
        if (dwarf_tag(child) == DW_TAG_template_type_parameter)
            return type_of(dwarf_types_of(record), child, record->language);
    return NULL;
}

static const char *typedef_name(struct type *record)
{
    return debug_typedef_name(dwarf_types_of(record)->info, record->origin);
}

static const struct declaration *declaration_of(const struct type *record, void *origin)
{
    return member_declaration_at(record, origin);
}

void dwarf_types_init(struct dwarf_types *types, struct name_store *store, struct debug_info *info)
{
    static const struct type_reader reader = {
        .members = dwarf_members,
        .definition = find_definition,
        .argument = first_argument,
        .typedef_name = typedef_name,
        .declaration = declaration_of,
        .alignable_to = most_safe_alignment,
    };
    *types = (struct dwarf_types){
        .info = info,
        .by_entry = TABLE_OF(struct type_entry, struct type_key),
        .regions = TABLE_OF(struct parallel_region, const void *),
    };
    types_init(&types->common, &reader, store);
    declarations_init(types);
}

void dwarf_types_free(struct dwarf_types *types)
{
    table_free(&types->by_entry);
    table_free(&types->regions);
    declarations_free(types);
}
