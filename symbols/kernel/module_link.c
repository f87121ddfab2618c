#include "symbols/kernel/module_link.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/dwarf/sections.h"

enum {
    MOST_UNPACKED_BYTES = 1 << 30,
};

struct linked_section {
    GElf_Shdr header;
    Elf_Data data; /* with a copy of the bytes */
    bool is_placed, is_absent;
};

struct linker {
    Elf *object;
    GElf_Ehdr header;
    SPAN(struct linked_section) sections;
    SPAN(Elf64_Sym) symbols;
    size_t placed_count;
    uint64_t room;
    patch_sites *open_sites;
    struct arena arena;
};

static uint64_t address_of_section(const char *module, const kept_list *sections, const char *name)
{
    /* The kernel frees these once the module has started, and goes on listing them. */
    if (!name || text_starts_with(name, ".init"))
        return 0;
    VEC_EACH (section, sections)
        if (text_starts_with(section->name, module) &&
            strcmp(section->name + strlen(module), name) == 0)
            return section->address;
    return 0;
}

static bool copy_section(struct linker *linker, Elf_Scn *source, struct linked_section *section)
{
    GElf_Shdr *header = &section->header;
    GElf_Chdr packed;
    if (!gelf_getshdr(source, header))
        return false;
    if ((header->sh_flags & SHF_COMPRESSED) &&
        !(gelf_getchdr(source, &packed) && packed.ch_size <= linker->room &&
          elf_compress(source, 0, 0) == 1 && gelf_getshdr(source, header)))
        return false;
    header->sh_addralign = 1;
    section->data = (Elf_Data){.d_version = EV_CURRENT, .d_size = header->sh_size, .d_align = 1};
    if (header->sh_type == SHT_NOBITS || !header->sh_size)
        return true;
    const Elf_Data *data = header->sh_size <= linker->room ? elf_getdata(source, NULL) : NULL;
    if (!data || !data->d_buf || data->d_size != header->sh_size)
        return false;
    linker->room -= header->sh_size;
    section->data.d_buf = arena_copy(&linker->arena, data->d_buf, data->d_size, 1);
    return section->data.d_buf != NULL;
}

static bool place_sections(struct linker *linker, const char *module, const kept_list *addresses)
{
    for (size_t i = 1; i < linker->sections.count; i++) {
        struct linked_section *section = &linker->sections.items[i];
        GElf_Shdr *header = &section->header;
        if (!copy_section(linker, elf_getscn(linker->object, i), section))
            return false;
        if (header->sh_type == SHT_SYMTAB && !linker->symbols.items) {
            linker->symbols.items = section->data.d_buf;
            linker->symbols.count = section->data.d_size / sizeof(Elf64_Sym);
        }
        header->sh_addr = 0;
        if (!(header->sh_flags & SHF_ALLOC))
            continue;
        header->sh_addr = address_of_section(
            module, addresses,
            elf_strptr(linker->object, linker->header.e_shstrndx, header->sh_name));
        section->is_placed = header->sh_addr != 0;
        section->is_absent = !section->is_placed;
        linker->placed_count += section->is_placed;
        if (section->is_absent)
            header->sh_flags = 0;
    }
    VEC_EACH (symbol, &linker->symbols)
        if (symbol->st_shndx < linker->sections.count)
            symbol->st_value += linker->sections.items[symbol->st_shndx].header.sh_addr;
    return true;
}

struct relocation_form {
    uint16_t machine, type;
    uint8_t size; /* 0: it needs nothing done */
    bool is_relative, is_branch;
};

/* What is not here is in an AArch64 instruction, and stays open. */
static struct relocation_form form_of(uint16_t machine, uint64_t type)
{
    static const struct relocation_form forms[] = {
        {EM_X86_64, R_X86_64_NONE, 0, false, true},
        {EM_X86_64, R_X86_64_64, 8, false, false},
        {EM_X86_64, R_X86_64_32, 4, false, false},
        {EM_X86_64, R_X86_64_32S, 4, false, false},
        {EM_X86_64, R_X86_64_PC32, 4, true, false},
        {EM_X86_64, R_X86_64_PC64, 8, true, false},
        {EM_X86_64, R_X86_64_PLT32, 4, true, true},
        {EM_AARCH64, R_AARCH64_ABS64, 8, false, false},
        {EM_AARCH64, R_AARCH64_ABS32, 4, false, false},
        {EM_AARCH64, R_AARCH64_PREL32, 4, true, false},
        {EM_AARCH64, R_AARCH64_CALL26, 0, true, true},
        {EM_AARCH64, R_AARCH64_JUMP26, 0, true, true},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (forms[i].machine == machine && forms[i].type == type)
            return forms[i];
    return (struct relocation_form){0};
}

static bool relocate(struct linker *linker, const struct linked_section *target,
                     const Elf64_Rela *relocation)
{
    struct relocation_form form =
        form_of(linker->header.e_machine, ELF64_R_TYPE(relocation->r_info));
    uint64_t index = ELF64_R_SYM(relocation->r_info), offset = relocation->r_offset;
    if (index >= linker->symbols.count || offset > target->data.d_size ||
        form.size > target->data.d_size - offset)
        return false;
    const Elf64_Sym *symbol = &linker->symbols.items[index];
    bool is_known = symbol->st_shndx && symbol->st_shndx < linker->sections.count &&
                    !linker->sections.items[symbol->st_shndx].is_absent;
    uint64_t place = target->header.sh_addr + offset;
    uint64_t value =
        symbol->st_value + (uint64_t)relocation->r_addend - (form.is_relative ? place : 0);
    /* A branch to the outside must not seem to lead to the next instruction. */
    if (!is_known)
        value = form.is_relative ? BIT(31) : 0;
    store_offset((uint8_t *)target->data.d_buf + offset, value, form.size);
    bool is_open = !form.is_branch && !(is_known && form.size);
    return !is_open || !(target->header.sh_flags & SHF_EXECINSTR) ||
           VEC_PUSH(linker->open_sites, (struct patch_site){place, 1});
}

static bool relocate_sections(struct linker *linker)
{
    VEC_EACH (section, &linker->sections) {
        if (section->header.sh_type != SHT_RELA)
            continue;
        if (section->header.sh_info >= linker->sections.count)
            return false;
        const struct linked_section *target = &linker->sections.items[section->header.sh_info];
        const Elf64_Rela *relocations = section->data.d_buf;
        size_t count = section->data.d_size / sizeof *relocations;
        for (size_t i = 0; target->data.d_buf && !target->is_absent && i < count; i++)
            if (!relocate(linker, target, &relocations[i]))
                return false;
        section->header = (GElf_Shdr){.sh_type = SHT_PROGBITS, .sh_addralign = 1};
        section->data.d_size = 0;
    }
    return true;
}

/* One for each section. Their places in the file are known only once libelf has laid it out. */
static bool add_segments(const struct linker *linker, Elf *elf)
{
    bool ok = gelf_newphdr(elf, linker->placed_count) && elf_update(elf, ELF_C_NULL) > 0;
    int count = 0;
    for (size_t i = 1; ok && i < linker->sections.count; i++) {
        GElf_Shdr header;
        if (!linker->sections.items[i].is_placed ||
            !(ok = gelf_getshdr(elf_getscn(elf, i), &header)))
            continue;
        GElf_Phdr segment = {.p_type = PT_LOAD,
                             .p_flags = header.sh_flags & SHF_EXECINSTR ? PF_R | PF_X : PF_R,
                             .p_offset = header.sh_offset,
                             .p_vaddr = header.sh_addr,
                             .p_filesz = header.sh_type == SHT_NOBITS ? 0 : header.sh_size,
                             .p_memsz = header.sh_size};
        ok = gelf_update_phdr(elf, count++, &segment);
    }
    return ok;
}

static bool write_linked(struct linker *linker, int fd)
{
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    linker->header.e_type = ET_EXEC;
    bool ok = elf && gelf_newehdr(elf, ELFCLASS64) && gelf_update_ehdr(elf, &linker->header);
    for (size_t i = 1; ok && i < linker->sections.count; i++) {
        Elf_Scn *section = elf_newscn(elf);
        Elf_Data *data = section ? elf_newdata(section) : NULL;
        ok = data && gelf_update_shdr(section, &linker->sections.items[i].header);
        if (ok)
            *data = linker->sections.items[i].data;
    }
    ok = ok && add_segments(linker, elf) && elf_update(elf, ELF_C_WRITE) > 0;
    elf_end(elf);
    return ok;
}

struct elf_file *module_link(const struct elf_file *object, const char *name,
                             const kept_list *sections, patch_sites *open_sites)
{
    struct linker linker = {.object = elf_file_begin(object),
                            .room = add_saturating(object->size, MOST_UNPACKED_BYTES),
                            .open_sites = open_sites};
    const GElf_Ehdr *header = gelf_getehdr(linker.object, &linker.header);
    if (header && header->e_type == ET_REL && header->e_ident[EI_CLASS] == ELFCLASS64 &&
        header->e_ident[EI_DATA] == ELFDATA2LSB)
        linker.sections.items =
            arena_array(&linker.arena, header->e_shnum + 1u, sizeof *linker.sections.items);
    linker.sections.count = linker.sections.items ? linker.header.e_shnum : 0;
    int fd = memfd_create("module", MFD_CLOEXEC);
    bool ok = fd >= 0 && place_sections(&linker, name, sections) && linker.placed_count &&
              relocate_sections(&linker) && write_linked(&linker, fd);
    elf_end(linker.object);
    arena_free(&linker.arena);
    if (!ok && fd >= 0)
        close(fd);
    return ok ? elf_file_from_fd(fd) : NULL;
}
