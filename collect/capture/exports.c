#include "collect/capture/exports.h"

#include <string.h>

#include "collect/target/process_files.h"
#include "symbols/binary/elf_file.h"

static bool find_bias(Elf *elf, const struct mmap_record *mapping, uint64_t *bias)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_offset < mapping->file_offset + mapping->length &&
            mapping->file_offset < segment.p_offset + segment.p_filesz) {
            *bias = mapping->start - mapping->file_offset + segment.p_offset - segment.p_vaddr;
            return true;
        }
    }
    return false;
}

static void find_exports(Elf *elf, uint64_t bias, const char *const *names,
                         struct exported_symbol *symbols)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *section = elf_section_named(elf, ".dynsym", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        for (size_t at = 0; name && symbol.st_shndx != SHN_UNDEF && names[at]; at++)
            if (strcmp(name, names[at]) == 0)
                symbols[at] = (struct exported_symbol){bias + symbol.st_value, symbol.st_size};
    }
}

bool mapped_exports(const struct system *system, const struct sideband_record *record,
                    const char *const *names, struct exported_symbol *symbols)
{
    int fd = mapped_file_open(system, record->pid, &record->mmap);
    struct elf_file *file = fd >= 0 ? elf_file_from_fd(fd) : NULL;
    Elf *elf = file ? elf_file_begin(file) : NULL;
    uint64_t bias;
    for (size_t at = 0; names[at]; at++)
        symbols[at] = (struct exported_symbol){0};
    if (elf && gelf_getclass(elf) == ELFCLASS64 && find_bias(elf, &record->mmap, &bias))
        find_exports(elf, bias, names, symbols);
    elf_end(elf);
    elf_file_close(file);
    for (size_t at = 0; names[at]; at++)
        if (!symbols[at].address)
            return false;
    return true;
}
