#include "symbols/binary/elf_symbols.h"

#include <limits.h>

struct symbol_section {
    Elf *elf;
    Elf_Data *data;
    size_t names;
};

static bool open_symbols(Elf *elf, Elf_Scn *section, struct symbol_section *symbols)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
        return false;
    *symbols = (struct symbol_section){elf, elf_getdata(section, NULL), header.sh_link};
    return symbols->data != NULL;
}

/* The symbol's name, "" if it has none, or NULL past the last symbol. */
static const char *read_symbol(const struct symbol_section *symbols, uint64_t index,
                               GElf_Sym *symbol)
{
    if (index > INT_MAX || !gelf_getsym(symbols->data, (int)index, symbol))
        return NULL;
    const char *name = elf_strptr(symbols->elf, symbols->names, symbol->st_name);
    return name ? name : "";
}

static bool add_symbol(Elf *elf, enum arch arch, const GElf_Sym *symbol, const char *name,
                       struct symbol_table *table)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info), binding = GELF_ST_BIND(symbol->st_info);
    bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
    GElf_Shdr section;
    /* Arm marks its stretches of code and data with symbols that start with a dollar. */
    if ((!function && type != STT_OBJECT && type != STT_NOTYPE) || !name[0] || name[0] == '$' ||
        symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_ALLOC))
        return true;
    bool is_code = (section.sh_flags & SHF_EXECINSTR) && type != STT_OBJECT;
    /* Data without a size is a marker such as __bss_start. */
    if (!is_code && symbol->st_size == 0)
        return true;
    struct symbol_entry entry = {
        .name = arena_strndup(&table->names, name, strcspn(name + 1, "@") + 1),
        .start = function && arch == ARCH_ARM ? symbol->st_value & ~BIT(0) : symbol->st_value,
        .size = symbol->st_size,
        .limit = add_saturating(section.sh_addr, section.sh_size),
        .rank = binding == STB_LOCAL ? 2 : binding == STB_WEAK,
        .is_code = is_code,
    };
    return entry.name && VEC_PUSH(&table->entries, entry);
}

/* Only for the usual layout: a header, then one entry for each relocation. */
static bool add_plt(Elf *elf, enum arch arch, struct symbol_table *table)
{
    enum {
        ENTRY_SIZE = 16
    };
    GElf_Shdr relocations, plt;
    Elf_Data *data = elf_getdata(elf_section_named(elf, ".rela.plt", &relocations), NULL);
    struct symbol_section symbols;
    if (!data || (arch != ARCH_X86_64 && arch != ARCH_AARCH64) ||
        !open_symbols(elf, elf_getscn(elf, relocations.sh_link), &symbols))
        return true;
    uint64_t header_size = 0, count = data->d_size / sizeof(Elf64_Rela);
    if (!elf_section_named(elf, ".plt.sec", &plt)) {
        header_size = arch == ARCH_AARCH64 ? 2 * ENTRY_SIZE : ENTRY_SIZE;
        if (!elf_section_named(elf, ".plt", &plt))
            return true;
    }
    if (plt.sh_size != header_size + count * ENTRY_SIZE || count > INT_MAX)
        return true;
    GElf_Shdr got;
    if (!elf_section_named(elf, ".got.plt", &got) && !elf_section_named(elf, ".got", &got))
        return true;
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        GElf_Sym symbol;
        const char *name = read_symbol(&symbols, GELF_R_SYM(relocation.r_info), &symbol);
        /* Entries follow their slots in the global offset table, whose first three are taken. */
        uint64_t slot = (relocation.r_offset - got.sh_addr) / 8 - 3;
        if (!name || !name[0] || slot >= count)
            continue;
        struct symbol_entry entry = {
            .name = arena_printf(&table->names, "%s@plt", name),
            .start = plt.sh_addr + header_size + slot * ENTRY_SIZE,
            .size = ENTRY_SIZE,
            .is_code = true,
        };
        if (!entry.name || !VEC_PUSH(&table->entries, entry))
            return false;
    }
    return true;
}

bool elf_add_symbols(const struct elf_file *file, struct symbol_table *table)
{
    Elf *elf = elf_file_begin(file);
    bool ok = !elf || add_plt(elf, file->arch, table);
    /* A file has one table of each kind; more would only multiply the work. */
    unsigned tables = 0;
    for (Elf_Scn *section = NULL; ok && tables < 2 && (section = elf_nextscn(elf, section));) {
        struct symbol_section symbols;
        if (!open_symbols(elf, section, &symbols))
            continue;
        tables++;
        GElf_Sym symbol;
        const char *name;
        for (uint64_t i = 0; ok && (name = read_symbol(&symbols, i, &symbol)); i++)
            ok = add_symbol(elf, file->arch, &symbol, name, table);
    }
    elf_end(elf);
    return ok;
}

bool elf_find_symbol(const struct elf_file *file, const char *name, uint64_t *value)
{
    Elf *elf = elf_file_begin(file);
    GElf_Shdr header;
    struct symbol_section symbols;
    const char *found = NULL;
    if (elf && open_symbols(elf, elf_section_named(elf, ".symtab", &header), &symbols)) {
        GElf_Sym symbol;
        for (uint64_t i = 0; (found = read_symbol(&symbols, i, &symbol)); i++) {
            if (strcmp(found, name) == 0) {
                *value = symbol.st_value;
                break;
            }
        }
    }
    elf_end(elf);
    return found != NULL;
}
