#include "naming/declaration.h"

#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "naming/go.h"
#include "naming/vocabulary.h"

struct declaration_entry {
    const void *die;
    struct declaration *declaration;
};

struct unit_facts {
    const Dwarf_CU *key;
    path_span files;
    bool is_surveyed;
};

/* A record that some of its objects keep from asking for more than this alignment. */
struct confined_record {
    const void *die;
    uint64_t alignment;
};

typedef VEC(const char *) path_list;

void declarations_init(struct dwarf_types *types)
{
    types->declarations = TABLE_OF(struct declaration_entry, const void *);
    types->units = TABLE_OF(struct unit_facts, const void *);
    types->confined = TABLE_OF(struct confined_record, const void *);
}

void declarations_free(struct dwarf_types *types)
{
    table_free(&types->declarations);
    table_free(&types->units);
    table_free(&types->confined);
}

/* rustc appends the name of the codegen unit: "src/main.rs/@/app.1a2b-cgu.0". */
static const char *main_file_of(struct name_store *store, Dwarf_Die *unit)
{
    const char *name = dwarf_diename(unit), *end = name ? strstr(name, "/@/") : NULL;
    if (end)
        name = store_printf(store, "%.*s", (int)(end - name), name);
    return die_full_path(store, unit, name);
}

static void add_file(struct name_store *store, path_list *list, const char *path)
{
    if (path && !is_library_file(path) && !strchr(text_base_name(path), '<'))
        STORE_PUSH(store, list, path);
}

static path_span main_files(struct dwarf_types *types)
{
    path_list list = {0};
    Dwarf_Die unit;
    if (types->main_files.count)
        return types->main_files;
    for (size_t i = 0; debug_unit(types->info, i, &unit); i++)
        add_file(types->common.store, &list, main_file_of(types->common.store, &unit));
    STORE_KEEP(types->common.store, &types->main_files, &list);
    return types->main_files;
}

static path_span unit_files(struct dwarf_types *types, Dwarf_Die *unit)
{
    bool added;
    struct unit_facts *facts = store_insert(types->common.store, &types->units, &unit->cu, &added);
    if (!facts || !added)
        return facts ? facts->files : (path_span){0};
    path_list list = {0};
    Dwarf_Files *files;
    size_t count;
    if (die_language(unit) != LANGUAGE_GO)
        add_file(types->common.store, &list, main_file_of(types->common.store, unit));
    if (dwarf_getsrcfiles(unit, &files, &count) != 0)
        count = 0;
    for (size_t i = 1; i < count; i++)
        add_file(types->common.store, &list,
                 die_full_path(types->common.store, unit, dwarf_filesrc(files, i, NULL, NULL)));
    STORE_KEEP(types->common.store, &facts->files, &list);
    return facts->files;
}

/* Go says nothing of where a type or a global is declared, but each package has units. */
static void read_go_name(struct dwarf_types *types, const char *name, struct declaration *declared)
{
    struct name_store *store = types->common.store;
    size_t length = go_package_length(name);
    const char *bare = name + length + (length || *name == '&');
    /* Type arguments may follow, or a middle dot and a number for a local type. */
    declared->name = store_printf(store, "%.*s", (int)strcspn(bare, "[\xC2"), bare);
    if (text_starts_with(name, "struct {"))
        declared->name = NULL;
    if (!length)
        return;
    declared->package = store_printf(store, "%.*s", (int)length, name);
    declared->scope = SCOPE_PROGRAM;
    declared->unit_files.count = 0;
    Dwarf_Die unit;
    for (size_t i = 0; !declared->unit_files.count && debug_unit(types->info, i, &unit); i++)
        if (text_compare(dwarf_diename(&unit), declared->package) == 0)
            declared->unit_files = unit_files(types, &unit);
}

static void settle_scope(struct dwarf_types *types, Dwarf_Die *die, struct declaration *declared)
{
    Dwarf_Die origin = die_origin(die), scope;
    bool is_nested = debug_enclosing_scope(types->info, &origin, &scope);
    if (is_nested && dwarf_tag(&scope) == DW_TAG_module)
        declared->package = dwarf_diename(&scope);
    declared->is_captured =
        is_nested && die_is_record(&scope) && is_closure_entry(&scope, declared->language);
    if (is_nested && die_is_record(&scope))
        declared->scope = SCOPE_MEMBER;
    else if (is_nested && dwarf_tag(&scope) == DW_TAG_subprogram)
        declared->scope = SCOPE_LOCAL;
    else
        declared->scope = dwarf_hasattr_integrate(die, DW_AT_external) ? SCOPE_PROGRAM : SCOPE_UNIT;
}

/* In DWARF 4, all C++ has the code of 1998, and only GCC's own name tells more. */
static bool is_before_2011(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    const char *producer = dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &attribute));
    if (producer && text_starts_with(producer, "GNU C"))
        return strchr("89", producer[strspn(producer, "GNU C+")]);
    return dwarf_srclang(unit) == DW_LANG_C89 || dwarf_srclang(unit) == DW_LANG_C_plus_plus;
}

static void read_declaration(struct dwarf_types *types, Dwarf_Die *die, Dwarf_Die *unit,
                             struct declaration *declared)
{
    struct name_store *store = types->common.store;
    const char *name = dwarf_diename(die);
    uint64_t line = 0, column = 0;
    die_number(die, DW_AT_decl_line, &line);
    die_number(die, DW_AT_decl_column, &column);
    die_number(die, DW_AT_alignment, &declared->alignment);
    declared->line = (uint32_t)line;
    declared->column = (uint32_t)column;
    if (name)
        declared->name = store_printf(store, "%.*s", (int)strcspn(name, "<"), name);
    if (line)
        declared->path = die_full_path(store, unit, die_file(die, DW_AT_decl_file));
    if (declared->path)
        declared->at = store_printf(store, "%s:%" PRIu64, text_base_name(declared->path), line);
    declared->is_library = types->common.is_library || is_library_file(declared->path) ||
                           (declared->language == LANGUAGE_GO && is_go_library(name));
    if (declared->is_library)
        return;
    settle_scope(types, die, declared);
    declared->is_before_2011 = is_before_2011(unit);
    /* GCC and rustc put these before the name of the variable. */
    if (declared->is_captured && name && text_starts_with(name, "_ref__"))
        declared->name += strlen("_ref__");
    else if (declared->is_captured && name && text_starts_with(name, "__"))
        declared->name += strlen("__");
    declared->unit_files = unit_files(types, unit);
    if (declared->language == LANGUAGE_GO && name)
        read_go_name(types, name, declared);
    else
        declared->main_files = main_files(types);
}

const struct declaration *declaration_at(struct dwarf_types *types, Dwarf_Die *die,
                                         enum language language)
{
    Dwarf_Die unit;
    struct declaration_entry *entry =
        store_insert(types->common.store, &types->declarations, &die->addr, NULL);
    if (!entry || entry->declaration)
        return entry ? entry->declaration : NULL;
    struct declaration *declared = STORE_NEW(types->common.store, struct declaration);
    entry->declaration = declared;
    if (declared && dwarf_diecu(die, &unit, NULL, NULL)) {
        declared->language = language;
        read_declaration(types, die, &unit, declared);
    }
    return declared;
}

const struct declaration *member_declaration_at(const struct type *record, Dwarf_Die *die)
{
    struct dwarf_types *types = dwarf_types_of(record);
    const struct declaration *member = declaration_at(types, die, record->language);
    if (!member || record->language != LANGUAGE_GO || die == record->origin)
        return member;
    /* A field is in the package of its struct. */
    const struct declaration *whole = declaration_at(types, record->origin, record->language);
    struct declaration_entry *entry = table_find(&types->declarations, &die->addr);
    if (whole && entry) {
        entry->declaration->package = whole->package;
        entry->declaration->unit_files = whole->unit_files;
        entry->declaration->is_library = whole->is_library;
    }
    return member;
}

/* Passes on to what the type is made of. `alignment` is 0 where objects may come from malloc. */
static void confine(struct dwarf_types *types, Dwarf_Die *user, uint64_t alignment, unsigned depth)
{
    Dwarf_Die type;
    bool added;
    if (depth >= LIMIT_TYPE_DEPTH || !die_reference(user, DW_AT_type, &type))
        return;
    int tag = dwarf_tag(&type);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_subroutine_type)
        return;
    if (!die_is_record(&type)) {
        confine(types, &type, alignment, depth + 1);
        return;
    }
    struct confined_record *entry =
        store_insert(types->common.store, &types->confined, &type.addr, &added);
    if (!entry || (!added && entry->alignment <= alignment))
        return;
    entry->alignment = alignment;
    DIE_EACH (member, &type)
        if (dwarf_tag(member) == DW_TAG_member || dwarf_tag(member) == DW_TAG_inheritance)
            confine(types, member, alignment, depth + 1);
}

/* The pointer that a variable, member or result is, or is an array of. */
static bool find_pointer(Dwarf_Die *die, Dwarf_Die *pointer)
{
    Dwarf_Die type;
    *pointer = *die;
    for (unsigned depth = 0;
         depth < LIMIT_TYPE_DEPTH && die_reference(pointer, DW_AT_type, &type) &&
         dwarf_peel_type(&type, pointer) == 0;
         depth++)
        if (dwarf_tag(pointer) != DW_TAG_array_type)
            return dwarf_tag(pointer) == DW_TAG_pointer_type;
    return false;
}

static void survey(struct dwarf_types *types, Dwarf_Die *parent, bool is_c, unsigned depth)
{
    DIE_EACH (die, parent) {
        int tag = dwarf_tag(die);
        bool is_declared = tag == DW_TAG_variable || tag == DW_TAG_member ||
                           tag == DW_TAG_subprogram || tag == DW_TAG_formal_parameter;
        Dwarf_Die pointer;
        uint64_t stated;
        if (tag == DW_TAG_template_type_parameter || tag == DW_TAG_inheritance ||
            (is_c && tag == DW_TAG_pointer_type))
            confine(types, die, 0, 0);
        /* A method's `this` is no sign of an allocation. */
        else if (is_declared && !is_c && !dwarf_hasattr_integrate(die, DW_AT_artificial) &&
                 find_pointer(die, &pointer))
            confine(types, &pointer, 0, 0);
        /* _Alignas may not ask for less than its type does. */
        else if (is_declared && die_number(die, DW_AT_alignment, &stated) && stated >= 16)
            confine(types, die, stated, 0);
        if (depth < LIMIT_TYPE_DEPTH)
            survey(types, die, is_c, depth + 1);
    }
}

/*
 * Only a record of a unit's main file can be known to live in variables alone: no other unit sees
 * it, and this one has no pointer to it or to anything that holds it.
 */
uint64_t most_safe_alignment(struct type *record)
{
    struct dwarf_types *types = dwarf_types_of(record);
    Dwarf_Die unit, *entry = record->origin;
    if (record->language == LANGUAGE_RUST)
        return UINT64_MAX;
    if (!language_can_align(record->language))
        return 0;
    const struct declaration *declared = declaration_at(types, record->origin, record->language);
    if (!declared || !declared->path || !dwarf_diecu(record->origin, &unit, NULL, NULL) ||
        dwarf_tag(&unit) != DW_TAG_compile_unit ||
        text_compare(declared->path, main_file_of(types->common.store, &unit)) != 0)
        return 0;
    struct unit_facts *facts = table_find(&types->units, &unit.cu);
    if (facts && !facts->is_surveyed) {
        facts->is_surveyed = true;
        survey(types, &unit, record->language == LANGUAGE_C, 0);
    }
    const struct confined_record *confined = table_find(&types->confined, &entry->addr);
    return !facts ? 0 : confined ? confined->alignment : UINT64_MAX;
}
