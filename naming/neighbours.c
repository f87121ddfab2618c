#include "naming/neighbours.h"

#include <stddef.h>

#include "naming/namer_state.h"
#include "naming/vocabulary.h"

binary_span neighbours_of(struct module *module)
{
    if (!module->namer)
        return (binary_span){0};
    if (!module->neighbours.count) {
        binary_list list = {0};
        module->store->failed |=
            !machine_binaries(module->namer->machine, module->first_pid, module->first_time, &list);
        STORE_KEEP(module->store, &module->neighbours, &list);
    }
    return module->neighbours;
}

static struct module *other_module(struct module *module, struct binary *binary)
{
    struct module *other =
        binary == module->binary
            ? NULL
            : namer_module(module->namer, binary, module->first_pid, module->first_time);
    return other && other->info ? other : NULL;
}

struct type *neighbours_define(struct type *record)
{
    struct module *module =
        (struct module *)((char *)dwarf_types_of(record) - offsetof(struct module, types));
    const char *name = dwarf_diename(record->origin);
    /* Only C++ promises that one name is one type. */
    if (!name || record->language != LANGUAGE_CXX || record->is_library)
        return NULL;
    int length = (int)strcspn(name, "<");
    const char *mangled = store_printf(module->store, "%d%.*s", length, length, name);
    struct definition_key key = debug_definition_key(module->info, record->origin);
    binary_span neighbours = neighbours_of(module);
    VEC_EACH (binary, &neighbours) {
        /* Each of these may mean a download, so it must at least export something of the class. */
        if (is_system_binary(binary_path(*binary)) && !binary_links_part(*binary, mangled))
            continue;
        struct module *other = other_module(module, *binary);
        Dwarf_Die definition;
        if (other && debug_definition(other->info, key, &definition))
            return dwarf_type_at(&other->types, &definition, record->language);
    }
    return NULL;
}

struct module *neighbours_describe(struct module *module, const char *symbol, Dwarf_Die *variable)
{
    struct module *declaring = NULL;
    if (!binary_links(module->binary, symbol))
        return NULL;
    binary_span neighbours = neighbours_of(module);
    VEC_EACH (binary, &neighbours) {
        struct module *other = binary_links(*binary, symbol) ? other_module(module, *binary) : NULL;
        if (other && debug_exported_variable(other->info, symbol, variable))
            return other;
        if (other && !declaring && debug_declaration(other->info, symbol, 0, variable))
            declaring = other;
    }
    return declaring;
}
