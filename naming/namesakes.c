#include "naming/namesakes.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "naming/neighbours.h"
#include "naming/vocabulary.h"
#include "symbols/binary/symbol_table.h"

enum {
    SHORT_HOME,
    LONG_HOME,
    HOME_COUNT
};

struct namesake {
    uint64_t address;
    const char *name;
    const char *homes[HOME_COUNT]; /* what may be put before the name */
    bool is_static;
};

/* How a variable compares with the others of its name. */
struct census {
    struct namesake own;
    size_t others, earlier;
    bool is_taken[HOME_COUNT];
};

/* Without what compilers add for a static: "count.0", "work.count", "work()::count". */
static const char *source_name(struct name_store *store, const struct symbol_entry *symbol)
{
    static const char *const endings[] = {".lto_priv.", ".llvm.", ".__uniq."};
    size_t length = strlen(symbol->name);
    for (size_t i = 0; i < length; i++) {
        bool is_ending = symbol->name[i] == '.' && isdigit((uint8_t)symbol->name[i + 1]);
        for (size_t j = 0; j < COUNT_OF(endings); j++)
            is_ending |= text_starts_with(symbol->name + i, endings[j]);
        length = is_ending ? i : length;
    }
    const char *name = demangle(store, store_printf(store, "%.*s", (int)length, symbol->name));
    const char *bracket = strrchr(name, ')'), *dot = strrchr(name, '.');
    if (bracket && strstr(bracket, "::"))
        return strstr(bracket, "::") + 2;
    return dot && symbol->is_local ? dot + 1 : name;
}

static bool has_source_name(struct name_store *store, const struct symbol_entry *symbol,
                            const char *name)
{
    const char *colon = strrchr(name, ':');
    return !symbol->is_code && strstr(symbol->name, colon ? colon + 1 : name) &&
           strcmp(source_name(store, symbol), name) == 0;
}

static const char *with_its_folder(const char *path)
{
    const char *start = text_base_name(path);
    for (start -= start > path; start > path && start[-1] != '/';)
        start--;
    return start;
}

/* Either of `symbol` and `die` may be NULL. */
static struct namesake describe(struct module *module, uint64_t address,
                                const struct symbol_entry *symbol, Dwarf_Die *die)
{
    struct name_store *store = module->store;
    struct namesake namesake = {.address = address, .is_static = symbol && symbol->is_local};
    const char *file = symbol ? symbol->file : NULL, *function = NULL;
    if (die) {
        Dwarf_Die origin = die_origin(die), scope;
        namesake.name = debug_qualified_name(module->info, die);
        namesake.is_static = !dwarf_hasattr_integrate(die, DW_AT_external);
        if (dwarf_diecu(&origin, &scope, NULL, NULL) && dwarf_diename(&scope))
            file = die_full_path(store, &scope, dwarf_diename(&scope));
        if (debug_enclosing_scope(module->info, &origin, &scope) &&
            dwarf_tag(&scope) == DW_TAG_subprogram)
            function = module_function_name(module, &scope);
    }
    if (!namesake.name && symbol)
        namesake.name = demangle(store, symbol->name);
    const char *inner = function ? store_printf(store, "%s()::", function) : "";
    namesake.is_static |= function != NULL;
    namesake.homes[SHORT_HOME] =
        function || !file ? inner : store_printf(store, "%s:", text_base_name(file));
    namesake.homes[LONG_HOME] =
        file ? store_printf(store, "%s:%s", with_its_folder(file), inner) : inner;
    return namesake;
}

static void compare_with(struct census *census, struct namesake other)
{
    if (text_compare(other.name, census->own.name) != 0)
        return;
    census->others++;
    census->earlier += other.address < census->own.address;
    for (size_t i = 0; other.is_static && i < HOME_COUNT; i++)
        census->is_taken[i] |= strcmp(other.homes[i], census->own.homes[i]) == 0;
}

/* The symbols tell which variables may be namesakes, without a search of all the DWARF. */
static void compare_with_symbols(struct module *module, const struct symbol_entry *own,
                                 Dwarf_Die *die, struct census *census)
{
    const char *name = source_name(module->store, own);
    VEC_EACH (symbol, &binary_symbols(module->binary)->entries) {
        struct static_variable other;
        if (symbol == own || !has_source_name(module->store, symbol, name))
            continue;
        bool is_described = debug_variable_at(module->info, symbol->start, "", 0, &other);
        if (!is_described || !die || other.die.addr != die->addr)
            compare_with(census,
                         describe(module, symbol->start, symbol, is_described ? &other.die : NULL));
    }
}

static void compare_with_entries(struct module *module, Dwarf_Die *die, struct census *census)
{
    variable_span variables = debug_all_variables(module->info);
    const char *name = dwarf_diename(die);
    VEC_EACH (other, &variables)
        if (other->die.addr != die->addr && text_compare(dwarf_diename(&other->die), name) == 0)
            compare_with(census, describe(module, other->address, NULL, &other->die));
}

/* The program keeps its plain names, and the system's libraries do not count. */
static bool has_namesake_in_process(struct module *module, const struct symbol_entry *own)
{
    const char *path = binary_path(module->binary), *name = source_name(module->store, own);
    if (!strstr(text_base_name(path), ".so") || is_system_binary(path))
        return false;
    binary_span neighbours = neighbours_of(module);
    VEC_EACH (binary, &neighbours) {
        if (*binary == module->binary || is_system_binary(binary_path(*binary)))
            continue;
        VEC_EACH (symbol, &binary_symbols(*binary)->entries)
            if (has_source_name(module->store, symbol, name) &&
                !(binary_links(*binary, symbol->name) && binary_links(module->binary, own->name) &&
                  !own->is_local && !symbol->is_local))
                return true;
    }
    return false;
}

const char *distinct_name(struct module *module, const struct global *global, Dwarf_Die *die)
{
    struct name_store *store = module->store;
    const struct symbol_entry *symbol =
        symbol_table_find(binary_symbols(module->binary), global->start);
    struct census census = {.own = describe(module, global->start, symbol, die)};
    if (census.own.is_static && symbol)
        compare_with_symbols(module, symbol, die, &census);
    else if (census.own.is_static && die)
        compare_with_entries(module, die, &census);
    const char *name = global->name;
    size_t home = 0;
    while (home < HOME_COUNT && (census.is_taken[home] || !census.own.homes[home][0]))
        home++;
    if (census.others && home < HOME_COUNT)
        name = store_printf(store, "%s%s", census.own.homes[home], name);
    else if (census.others)
        name =
            store_printf(store, "%s%s#%zu", census.own.homes[SHORT_HOME], name, census.earlier + 1);
    if (symbol && has_namesake_in_process(module, symbol))
        name = store_printf(store, "%s:%s", text_base_name(binary_path(module->binary)), name);
    return name;
}
