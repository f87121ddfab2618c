#include "fitness.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LONGEST_NAME = 256,
    DEEPEST_SCRIPT = 4,
    MOST_DYNAMIC_ENTRIES = 4096,
};

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

struct program_file {
    int fd;
    ElfW(Ehdr) header;
};

bool is_sanitizer_library(const char *name)
{
    static const char *const signs[] = {"libasan.", "libhwasan.",       "liblsan.",
                                        "libtsan.", "libclang_rt.asan", "libclang_rt.tsan"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strstr(name, signs[i]))
            return true;
    return false;
}

/* libc's own could cancel the thread, or be a library's stand-in. */
static bool read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, fd, bytes, size, offset) == (long)size;
}

static void read_name(int fd, char name[LONGEST_NAME], uint64_t offset)
{
    memset(name, 0, LONGEST_NAME);
    read_at(fd, name, LONGEST_NAME - 1, offset);
}

/* The first segment of this type; of PT_LOAD, the one that holds `address`. */
static bool find_segment(const struct program_file *file, uint32_t type, uint64_t address,
                         ElfW(Phdr) * segment)
{
    for (size_t i = 0; i < file->header.e_phnum; i++) {
        if (!read_at(file->fd, segment, sizeof *segment,
                     file->header.e_phoff + i * sizeof *segment))
            return false;
        if (segment->p_type == type &&
            (type != PT_LOAD || address - segment->p_vaddr < segment->p_filesz))
            return true;
    }
    return false;
}

static bool read_entry(const struct program_file *file, const ElfW(Phdr) * dynamic, size_t index,
                       ElfW(Dyn) * entry)
{
    return index < MOST_DYNAMIC_ENTRIES &&
           read_at(file->fd, entry, sizeof *entry, dynamic->p_offset + index * sizeof *entry) &&
           entry->d_tag != DT_NULL;
}

static bool needs_sanitizer(const struct program_file *file)
{
    ElfW(Phdr) dynamic, load;
    ElfW(Dyn) entry;
    uint64_t strings = 0;
    if (!find_segment(file, PT_DYNAMIC, 0, &dynamic))
        return false;
    for (size_t i = 0; !strings && read_entry(file, &dynamic, i, &entry); i++)
        if (entry.d_tag == DT_STRTAB && find_segment(file, PT_LOAD, entry.d_un.d_ptr, &load))
            strings = entry.d_un.d_ptr - load.p_vaddr + load.p_offset;
    for (size_t i = 0; strings && read_entry(file, &dynamic, i, &entry); i++) {
        if (entry.d_tag != DT_NEEDED)
            continue;
        char name[LONGEST_NAME];
        read_name(file->fd, name, strings + entry.d_un.d_val);
        if (is_sanitizer_library(name))
            return true;
    }
    return false;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_own_loader(const char *path)
{
    const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR);
    uintptr_t bias = 0;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
        if (segments[i].p_type == PT_PHDR)
            bias = (uintptr_t)segments - segments[i].p_vaddr;
        if (segments[i].p_type == PT_INTERP)
            return strcmp(base_name(path), base_name((char *)(bias + segments[i].p_vaddr))) == 0;
    }
    return true;
}

static enum fitness fitness_of_elf(const struct program_file *file)
{
    ElfW(Phdr) interpreter;
    if (memcmp(file->header.e_ident, __ehdr_start.e_ident, EI_VERSION) != 0 ||
        file->header.e_machine != __ehdr_start.e_machine)
        return FITNESS_FOREIGN;
    if (!find_segment(file, PT_INTERP, 0, &interpreter))
        return FITNESS_STATIC;
    char loader[LONGEST_NAME];
    read_name(file->fd, loader, interpreter.p_offset);
    return !is_own_loader(loader)  ? FITNESS_FOREIGN
           : needs_sanitizer(file) ? FITNESS_SANITIZED
                                   : FITNESS_FIT;
}

static enum fitness examine_path(int folder, const char *path, unsigned depth);

static enum fitness examine(int fd, unsigned depth)
{
    struct program_file file = {.fd = fd};
    char start[LONGEST_NAME];
    read_name(fd, start, 0);
    memcpy(&file.header, start, sizeof file.header);
    if (memcmp(start, ELFMAG, SELFMAG) == 0)
        return fitness_of_elf(&file);
    if (memcmp(start, "#!", 2) != 0 || depth == DEEPEST_SCRIPT)
        return FITNESS_FIT;
    char *interpreter = start + 2 + strspn(start + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return examine_path(AT_FDCWD, interpreter, depth + 1);
}

static enum fitness examine_path(int folder, const char *path, unsigned depth)
{
    /* Merely opening a device can have effects. */
    struct stat status;
    if (fstatat(folder, path, &status, 0) != 0 || !S_ISREG(status.st_mode))
        return FITNESS_FIT;
    int fd = (int)syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return FITNESS_FIT;
    enum fitness fitness = examine(fd, depth);
    syscall(SYS_close, fd);
    return fitness;
}

enum fitness fitness_of_path(int folder, const char *path)
{
    return examine_path(folder, path, 0);
}

enum fitness fitness_of_descriptor(int fd)
{
    return examine(fd, 0);
}
