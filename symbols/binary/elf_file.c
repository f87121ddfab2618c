#include "symbols/binary/elf_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/files.h"

Elf *elf_file_begin(const struct elf_file *file)
{
    return file->image ? elf_memory(file->image, (size_t)file->size)
                       : elf_begin(file->fd, ELF_C_READ, NULL);
}

Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(elf, names, header->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

bool elf_supplement_link(Elf *elf, struct supplement_link *link)
{
    GElf_Shdr header;
    Elf_Scn *standard = elf_section_named(elf, ".debug_sup", &header);
    const Elf_Data *data = elf_rawdata(
        standard ? standard : elf_section_named(elf, ".gnu_debugaltlink", &header), NULL);
    *link = (struct supplement_link){.is_standard = standard != NULL};
    if (!data || !data->d_buf)
        return false;
    struct cursor cursor = cursor_over(data->d_buf, data->d_size);
    if (standard) {
        cursor_u16(&cursor); /* the version */
        link->is_supplement = cursor_u8(&cursor);
    }
    link->path = (const char *)cursor.at;
    cursor_take(&cursor, strnlen(link->path, cursor_left(&cursor)) + 1);
    uint64_t size = standard ? cursor_uleb128(&cursor) : cursor_left(&cursor);
    const uint8_t *id = cursor_take(&cursor, size);
    if (id && size)
        link->id = build_id_from(id, (size_t)size);
    return id != NULL;
}

static enum arch arch_of(unsigned machine)
{
    switch (machine) {
    case EM_X86_64:
        return ARCH_X86_64;
    case EM_386:
        return ARCH_I386;
    case EM_AARCH64:
        return ARCH_AARCH64;
    case EM_ARM:
        return ARCH_ARM;
    default:
        return ARCH_UNKNOWN;
    }
}

/* A separate debug file keeps the headers of the code sections, but not their bytes. */
static bool has_code(Elf *elf)
{
    bool hollow = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        if (header.sh_type != SHT_NOBITS)
            return true;
        hollow = true;
    }
    return !hollow;
}

static struct elf_file *examine(struct elf_file *file)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_file_begin(file);
    GElf_Ehdr header;
    bool valid = elf && elf_kind(elf) == ELF_K_ELF && gelf_getehdr(elf, &header);
    if (valid) {
        GElf_Shdr section;
        file->arch = arch_of(header.e_machine);
        file->has_code = has_code(elf);
        file->has_symtab = elf_section_named(elf, ".symtab", &section);
        file->has_dwarf = elf_section_named(elf, ".debug_info", &section) ||
                          elf_section_named(elf, ".zdebug_info", &section);
        if (file->image)
            build_id_of_image(file->image, (size_t)file->size, &file->id);
        else
            build_id_of_fd(file->fd, &file->id);
        struct supplement_link link;
        if (elf_supplement_link(elf, &link) && link.is_supplement && link.id.size)
            file->id = link.id;
    }
    elf_end(elf);
    if (valid)
        return file;
    elf_file_close(file);
    return NULL;
}

struct elf_file *elf_file_from_fd(int fd)
{
    struct stat status;
    bool usable = fd >= 0 && fstat(fd, &status) == 0 && status.st_size >= EI_NIDENT;
    struct elf_file *file = usable ? malloc(sizeof *file) : NULL;
    if (!file) {
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    *file = (struct elf_file){.fd = fd, .size = (uint64_t)status.st_size, .inode = status.st_ino};
    return examine(file);
}

struct elf_file *elf_file_open(const char *path)
{
    struct elf_file *file = elf_file_from_fd(file_open_regular(path));
    if (!file || (file->path = strdup(path)))
        return file;
    elf_file_close(file);
    return NULL;
}

struct elf_file *elf_file_from_image(const void *bytes, size_t size)
{
    struct elf_file *file = size ? calloc(1, sizeof *file) : NULL;
    if (!file)
        return NULL;
    *file = (struct elf_file){.fd = -1, .image = malloc(size), .size = size};
    if (!file->image) {
        free(file);
        return NULL;
    }
    memcpy(file->image, bytes, size);
    return examine(file);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    if (file->fd >= 0)
        close(file->fd);
    free(file->image);
    free(file->path);
    free(file);
}

bool elf_file_load(struct elf_file *file)
{
    if (file->image)
        return true;
    char *image = malloc((size_t)file->size);
    if (!image || !elf_file_read(file, 0, image, (size_t)file->size)) {
        free(image);
        return false;
    }
    close(file->fd);
    file->fd = -1;
    file->image = image;
    return true;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (offset > file->size || size > file->size - offset)
        return false;
    struct error ignored;
    if (!file->image)
        return file_read_at(file->fd, "", offset, bytes, size, &ignored);
    memcpy(bytes, file->image + offset, size);
    return true;
}
