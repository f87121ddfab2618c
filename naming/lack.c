#include "naming/lack.h"

#include <elfutils/libdwelf.h>

#include "base/limits.h"
#include "base/text.h"
#include "symbols/binary/elf_file.h"
#include "symbols/binary/symbol_table.h"
#include "symbols/dwarf/debug_data.h"

static const char *name_of(const struct module *module)
{
    return text_base_name(binary_path(module->binary));
}

static const char *lack_of_file(struct module *module, const char *file)
{
    return store_printf(module->store,
                        "For names, %s needs %s, which was not found, is damaged or is of another "
                        "build: put it beside the binary or under --symfs",
                        name_of(module), file);
}

/* `strip -g` also removes the symbols that name source files. */
static bool names_source_files(struct binary *binary)
{
    VEC_EACH (symbol, &binary_symbols(binary)->entries)
        if (symbol->file)
            return true;
    return false;
}

/* Nothing shows for certain that a binary never had DWARF, so this never simply says so. */
static const char *lack_of_dwarf(struct module *module)
{
    Elf *elf = binary_elf(module->binary);
    GElf_Shdr header;
    GElf_Word checksum;
    const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
    const struct elf_file *debug = binary_debug_file(module->binary);
    const char *cause = "it was stripped", *cure = "give --symfs a folder with the unstripped file";
    if (debug) {
        cause = "its debug file has only symbols";
    } else if (link) {
        cause = store_printf(module->store, "its debug file, %s, was not found", link);
        cure = "put that beside it or under --symfs";
    } else if (elf && elf_section_named(elf, ".symtab", &header) &&
               names_source_files(module->binary)) {
        cause = "it was compiled without -g, or the result was discarded, as by ld -S";
        cure = "rebuild it";
    }
    return store_printf(module->store,
                        "For names, %s needs debug information: %s. If it came in a package, "
                        "install its debug package or set DEBUGINFOD_URLS; else %s",
                        name_of(module), cause, cure);
}

static const char *lack_of_binary(struct module *module)
{
    const struct debug_data *data = binary_debug_data(module->binary);
    if (!data && !module->lack_of_dwarf)
        module->lack_of_dwarf = lack_of_dwarf(module);
    if (!data)
        return module->lack_of_dwarf;
    if (!data->dwarf)
        return store_printf(module->store,
                            "The debug information of %s cannot be read: it is damaged, or "
                            "compressed by neither zlib nor zstd",
                            name_of(module));
    return debug_data_lacks_supplement(data) ? lack_of_file(module, data->supplement_name) : NULL;
}

static const char *lack_of_unit(struct module *module)
{
    return store_printf(module->store,
                        "The debug information of %s leaves out this file: see that it gets -g "
                        "too, and is not stripped before it is linked",
                        name_of(module));
}

static const char *lack_of_types(struct module *module)
{
    return store_printf(module->store,
                        "The debug information of %s has lines but no types here, as from -g1 or "
                        "-gline-tables-only: fields need -g2",
                        name_of(module));
}

static const char *lack_of_split_file(struct module *module, const char *file)
{
    return lack_of_file(module,
                        store_printf(module->store, "%s (or %s.dwp)", file, name_of(module)));
}

const char *lack_of_code(struct module *module, uint64_t pc)
{
    const char *lack = lack_of_binary(module);
    Dwarf_Die unit;
    if (lack)
        return lack;
    if (!debug_unit_at(module->info, pc, &unit)) {
        const struct symbol_entry *symbol = symbol_table_find(binary_symbols(module->binary), pc);
        bool is_stub = symbol && text_ends_with(symbol->name, "@plt");
        return is_stub || module->is_library ? NULL : lack_of_unit(module);
    }
    if (debug_is_skeleton(&unit))
        return lack_of_split_file(module, split_file_name(&unit));
    return debug_has_types(module->info, &unit) ? NULL : lack_of_types(module);
}

const char *lack_of_type(struct module *module, struct type *type)
{
    const struct type *core = type_complete(type)->core;
    for (unsigned depth = 0; depth < LIMIT_TYPE_DEPTH && core->kind == TYPE_ARRAY; depth++)
        core = core->target->core;
    if (!core->is_only_declared || core->is_library || core->language != LANGUAGE_CXX)
        return NULL;
    return store_printf(module->store,
                        "%s is only declared in %s. Its fields need the debug information of the "
                        "library that defines it, or clang's -fstandalone-debug",
                        core->name, name_of(module));
}

const char *lack_of_global(struct module *module, const struct global *global)
{
    if (global->type)
        return lack_of_type(module, global->type);
    if (module->is_library)
        return NULL;
    const char *lack = lack_of_binary(module);
    if (lack)
        return lack;
    if (debug_missing_file(module->info))
        return lack_of_split_file(module, debug_missing_file(module->info));
    return global->declared ? lack_of_types(module) : NULL;
}
