#include "naming/module.h"

#include "base/limits.h"
#include "base/search.h"
#include "base/text.h"
#include "naming/declaration.h"
#include "naming/namesakes.h"
#include "naming/neighbours.h"
#include "naming/vocabulary.h"

enum {
    MAX_SCOPE_DEPTH = 4 * LIMIT_TYPE_DEPTH
};

struct global_entry {
    uint64_t start;
    struct global *global;
};

struct module *module_create(struct name_store *store, struct binary *binary)
{
    struct module *module = STORE_NEW(store, struct module);
    if (!module)
        return NULL;
    module->store = store;
    module->binary = binary;
    module->info = debug_info_create(store, binary_debug_data(binary));
    module->is_library = is_library_binary(text_base_name(binary_path(binary)));
    module->globals = TABLE_OF(struct global_entry, uint64_t);
    module->routines = TABLE_OF(struct routine_entry, uint64_t);
    dwarf_types_init(&module->types, store, module->info);
    module->types.common.is_library = module->is_library;
    module->types.define_elsewhere = neighbours_define;
    return module;
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    table_free(&module->globals);
    table_free(&module->routines);
    dwarf_types_free(&module->types);
    debug_info_destroy(module->info);
}

static void describe_global(struct module *module, Dwarf_Die *die, struct global *global)
{
    global->name = debug_qualified_name(module->info, die);
    global->declared = declaration_at(&module->types, die, die_language(die));
    struct type *type = type_complete(type_of(&module->types, die, die_language(die)));
    global->type = type->core->kind == TYPE_VOID ? NULL : type;
    if (dwarf_tag(die) == DW_TAG_common_block)
        global->name = type->name;
}

static void read_global(struct module *module, const struct symbol *symbol, uint64_t near_pc,
                        struct global *global)
{
    struct static_variable variable;
    *global = (struct global){.start = symbol->start, .size = symbol->size};
    bool is_described =
        debug_variable_at(module->info, symbol->start, symbol->name, near_pc, &variable);
    if (is_described) {
        describe_global(module, &variable.die, global);
        global->piece_offset = variable.piece_offset;
    }
    Dwarf_Die shared;
    struct module *other = global->type && global->type->size
                               ? NULL
                               : neighbours_describe(module, symbol->name, &shared);
    if (other)
        describe_global(other, &shared, global);
    if (!global->name)
        global->name = demangle(module->store, symbol->name);
    global->name = distinct_name(module, global, is_described ? &variable.die : NULL);
}

/* The linker may have discarded a static's symbol, and compilers merge small ones under none. */
static bool find_without_symbol(struct module *module, uint64_t address, struct symbol *symbol)
{
    if (!module->info || !binary_may_hold_variable(module->binary, address))
        return false;
    variable_span all = debug_all_variables(module->info);
    size_t low = 0;
    SEARCH_PAST(low, all.count, all.items[low].address <= address);
    if (!low)
        return false;
    struct static_variable *below = &all.items[low - 1];
    *symbol = (struct symbol){dwarf_diename(&below->die), below->address, below->piece_size};
    if (!symbol->size)
        symbol->size =
            type_complete(type_of(&module->types, &below->die, die_language(&below->die)))->size;
    return symbol->name && address - symbol->start < symbol->size &&
           binary_may_hold_variable(module->binary, symbol->start);
}

const struct global *module_global(struct module *module, uint64_t address, uint64_t near_pc)
{
    struct symbol symbol;
    if (!binary_symbol(module->binary, address, &symbol) &&
        !find_without_symbol(module, address, &symbol))
        return NULL;
    struct global_entry *entry = store_insert(module->store, &module->globals, &symbol.start, NULL);
    if (entry && !entry->global && (entry->global = STORE_NEW(module->store, struct global)))
        read_global(module, &symbol, near_pc, entry->global);
    return entry ? entry->global : NULL;
}

const char *module_function_name(struct module *module, Dwarf_Die *function)
{
    /* In C a linkage name is only an assembler label, such as glibc's internal aliases. */
    const char *linkage = die_linkage_name(function);
    if (linkage && (text_starts_with(linkage, "_Z") || text_starts_with(linkage, "_R")))
        return demangle(module->store, linkage);
    /* A function that the compiler split off, such as main._omp_fn.0, says where it came from. */
    const char *name = dwarf_diename(function);
    Dwarf_Die host = *function;
    if (die_language(function) == LANGUAGE_FORTRAN) {
        while (name && strstr(name, "._omp_fn.") &&
               debug_enclosing_scope(module->info, &host, &host))
            name = dwarf_diename(&host);
        return debug_qualified_name(module->info, &host);
    }
    return name && strstr(name, "._omp_fn.") ? demangle(module->store, name)
                                             : debug_qualified_name(module->info, function);
}

/* A thread's function returns a void pointer too, but takes no number. */
static bool is_allocator(Dwarf_Die *function)
{
    Dwarf_Die origin = die_origin(function);
    Dwarf_Die result, peeled, target;
    if (!die_reference(function, DW_AT_type, &result) || dwarf_peel_type(&result, &peeled) < 0 ||
        dwarf_tag(&peeled) != DW_TAG_pointer_type || die_reference(&peeled, DW_AT_type, &target))
        return false;
    DIE_EACH (child, &origin)
        if (dwarf_tag(child) == DW_TAG_formal_parameter &&
            die_reference(child, DW_AT_type, &target) && dwarf_peel_type(&target, &peeled) == 0 &&
            dwarf_tag(&peeled) == DW_TAG_base_type)
            return true;
    return false;
}

static bool enter_scope(Dwarf_Die *scope, uint64_t pc, unsigned depth)
{
    DIE_EACH (child, scope) {
        int tag = dwarf_tag(child);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block)
            continue;
        bool has_code = dwarf_hasattr(child, DW_AT_low_pc) || dwarf_hasattr(child, DW_AT_ranges);
        Dwarf_Die inner = *child;
        if (has_code ? dwarf_haspc(child, pc) > 0
                     : depth < LIMIT_TYPE_DEPTH && enter_scope(&inner, pc, depth + 1)) {
            *scope = inner;
            return true;
        }
    }
    return false;
}

/* Fills `chain` with the function and those inlined into it at `pc`, outermost first. */
static size_t functions_at(struct module *module, uint64_t pc, Dwarf_Die *chain)
{
    Dwarf_Die scope;
    size_t count = 0;
    if (!debug_function_at(module->info, pc, &scope))
        return 0;
    chain[count++] = scope;
    for (unsigned depth = 1; depth < MAX_SCOPE_DEPTH && enter_scope(&scope, pc, 0); depth++)
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            chain[count++] = scope;
    return count;
}

static struct code_frame line_at(struct module *module, Dwarf_Die *unit, uint64_t pc)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, pc);
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct code_frame){0};
    return (struct code_frame){
        .file = die_full_path(module->store, unit, dwarf_linesrc(row, NULL, NULL)),
        .line = (uint32_t)line};
}

void module_frames(struct module *module, uint64_t pc, struct code_name *name)
{
    Dwarf_Die unit, chain[MAX_SCOPE_DEPTH];
    if (!debug_unit_at(module->info, pc, &unit))
        return;
    size_t count = functions_at(module, pc, chain);
    struct code_frame *frames = store_array(module->store, count, sizeof *frames);
    if (!frames)
        return;
    frames[0] = line_at(module, &unit, pc);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *function = &chain[count - 1 - i];
        uint64_t line = 0;
        frames[i].function = module_function_name(module, function);
        frames[i].is_allocator = is_allocator(function);
        if (i + 1 == count)
            break;
        frames[i].linkage_name = die_linkage_name(function);
        die_number(function, DW_AT_call_line, &line);
        frames[i + 1].file =
            die_full_path(module->store, &unit, die_file(function, DW_AT_call_file));
        frames[i + 1].line = (uint32_t)line;
    }
    name->frames.items = frames;
    name->frames.count = count ? count : 1;
    if (!frames[name->frames.count - 1].function)
        frames[name->frames.count - 1].function = name->symbol;
}
