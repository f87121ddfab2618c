/* Maps a real ELF file into a planted process. */
#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "traces/plant.h"

#define PAGE UINT64_C(4096)

void plant_elf(struct plant *plant, uint32_t pid, uint64_t time, const char *path, uint64_t base)
{
    elf_version(EV_CURRENT);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
    struct stat status;
    size_t count;
    if (!elf || fstat(fd, &status) != 0 || elf_getphdrnum(elf, &count) != 0)
        plant_fail("%s is no ELF file", path);
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(elf, (int)i, &segment) || segment.p_type != PT_LOAD)
            continue;
        uint64_t address = base + segment.p_vaddr, start = address & ~(PAGE - 1);
        uint64_t file_end = align_up(address + segment.p_filesz, PAGE);
        uint64_t end = align_up(address + segment.p_memsz, PAGE);
        uint32_t protection = PROT_READ | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
                              (segment.p_flags & PF_X ? PROT_EXEC : 0);
        struct mmap_record mapping = {.start = start,
                                      .length = file_end - start,
                                      .file_offset = segment.p_offset & ~(PAGE - 1),
                                      .inode = status.st_ino,
                                      .major = 8,
                                      .protection = protection,
                                      .flags = MAP_PRIVATE,
                                      .path = path};
        if (mapping.length)
            plant_mapping(plant, pid, time, mapping);
        if (end > file_end)
            plant_mapping(plant, pid, time,
                          (struct mmap_record){.start = file_end,
                                               .length = end - file_end,
                                               .file_offset = file_end,
                                               .protection = protection,
                                               .flags = MAP_PRIVATE,
                                               .path = "//anon"});
    }
    elf_end(elf);
    close(fd);
}
