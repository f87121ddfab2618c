#include "symbols/binary/elf_symbols.h"

#include <limits.h>

#include "base/cursor.h"
#include "base/table.h"
#include "base/text.h"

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
                       const char *source_file, struct symbol_table *table)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info), binding = GELF_ST_BIND(symbol->st_info);
    bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
    GElf_Shdr section;
    /* mold has names of its own for stubs. */
    if (text_ends_with(name, "$plt") || text_ends_with(name, "$pltgot"))
        name = arch == ARCH_X86_64 ? "" : name;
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
        .file = binding == STB_LOCAL ? source_file : NULL,
        .is_code = is_code,
        .is_local = binding == STB_LOCAL,
    };
    return entry.name && VEC_PUSH(&table->entries, entry);
}

struct plt_slot {
    uint64_t address;
    const char *name;
};

static bool add_stub(struct symbol_table *table, const char *name, uint64_t start, uint64_t size)
{
    struct symbol_entry entry = {.name = arena_printf(&table->names, "%s@plt", name),
                                 .start = start,
                                 .size = size,
                                 .is_code = true};
    return entry.name && VEC_PUSH(&table->entries, entry);
}

static bool list_slots(Elf *elf, const char *section, struct table *slots)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_section_named(elf, section, &header), NULL);
    struct symbol_section symbols;
    if (!data || !open_symbols(elf, elf_getscn(elf, header.sh_link), &symbols))
        return true;
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        GElf_Sym symbol;
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
            continue;
        struct plt_slot *slot = table_insert(slots, &relocation.r_offset, NULL);
        if (!slot)
            return false;
        slot->name = read_symbol(&symbols, GELF_R_SYM(relocation.r_info), &symbol);
    }
    return true;
}

/* Linkers lay stubs out as they like, but each one jumps through its function's slot. */
static bool add_x86_stubs(Elf *elf, const char *section, const struct table *slots,
                          struct symbol_table *table)
{
    enum {
        JUMP_SIZE = 6
    };
    GElf_Shdr header;
    const Elf_Data *data = elf_rawdata(elf_section_named(elf, section, &header), NULL);
    const uint8_t *code = data ? data->d_buf : NULL;
    if (!code)
        return true;
    bool is_bare = data->d_size >= 8 && load_u16(code) == 0x25ff && strstr(section, ".got");
    size_t size = is_bare ? 8 : 16;
    for (size_t at = 0; at + JUMP_SIZE <= data->d_size; at++) {
        if (load_u16(code + at) != 0x25ff)
            continue;
        uint64_t target =
            header.sh_addr + at + JUMP_SIZE + (uint64_t)(int32_t)load_u32(code + at + 2);
        const struct plt_slot *slot = table_find(slots, &target);
        if (slot && slot->name && slot->name[0] &&
            !add_stub(table, slot->name, header.sh_addr + at / size * size, size))
            return false;
    }
    return true;
}

static bool add_x86_plt(Elf *elf, struct symbol_table *table)
{
    struct table slots = TABLE_OF(struct plt_slot, uint64_t);
    GElf_Shdr header;
    bool ok =
        list_slots(elf, ".rela.plt", &slots) &&
        (!elf_section_named(elf, ".plt.got", &header) || list_slots(elf, ".rela.dyn", &slots)) &&
        add_x86_stubs(elf, ".plt", &slots, table) &&
        add_x86_stubs(elf, ".plt.sec", &slots, table) &&
        add_x86_stubs(elf, ".plt.got", &slots, table);
    table_free(&slots);
    return ok;
}

/* Only for the usual layout: a header, then one entry for each relocation. */
static bool add_aarch64_plt(Elf *elf, struct symbol_table *table)
{
    enum {
        ENTRY_SIZE = 16
    };
    GElf_Shdr relocations, plt;
    Elf_Data *data = elf_getdata(elf_section_named(elf, ".rela.plt", &relocations), NULL);
    struct symbol_section symbols;
    if (!data || !open_symbols(elf, elf_getscn(elf, relocations.sh_link), &symbols))
        return true;
    uint64_t header_size = 2 * (uint64_t)ENTRY_SIZE, count = data->d_size / sizeof(Elf64_Rela);
    if (!elf_section_named(elf, ".plt", &plt) || plt.sh_size != header_size + count * ENTRY_SIZE ||
        count > INT_MAX)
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
        if (name && name[0] && slot < count &&
            !add_stub(table, name, plt.sh_addr + header_size + slot * ENTRY_SIZE, ENTRY_SIZE))
            return false;
    }
    return true;
}

bool elf_add_symbols(const struct elf_file *file, struct symbol_table *table)
{
    Elf *elf = elf_file_begin(file);
    bool ok = !elf || (file->arch == ARCH_X86_64
                           ? add_x86_plt(elf, table)
                           : file->arch != ARCH_AARCH64 || add_aarch64_plt(elf, table));
    /* A file has one table of each kind; more would only multiply the work. */
    unsigned tables = 0;
    for (Elf_Scn *section = NULL; ok && tables < 2 && (section = elf_nextscn(elf, section));) {
        struct symbol_section symbols;
        if (!open_symbols(elf, section, &symbols))
            continue;
        tables++;
        GElf_Sym symbol;
        const char *name, *source_file = NULL;
        for (uint64_t i = 0; ok && (name = read_symbol(&symbols, i, &symbol)); i++) {
            if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
                source_file = name[0] ? arena_strdup(&table->names, name) : NULL;
            ok = add_symbol(elf, file->arch, &symbol, name, source_file, table);
        }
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

bool elf_has_dynamic_symbol(Elf *elf, const char *text, bool is_whole_name)
{
    GElf_Shdr header;
    struct symbol_section symbols;
    if (!elf || !open_symbols(elf, elf_section_named(elf, ".dynsym", &header), &symbols))
        return false;
    GElf_Sym symbol;
    const char *name;
    for (uint64_t i = 0; (name = read_symbol(&symbols, i, &symbol)); i++)
        if (is_whole_name ? strcmp(name, text) == 0 : strstr(name, text) != NULL)
            return true;
    return false;
}
