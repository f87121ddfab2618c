/* An ELF file that is read, never mapped: one that shrinks under us gives errors, not SIGBUS. */
#pragma once

#include <gelf.h>

#include "symbols/binary/build_id.h"

struct elf_file {
    char *path;  /* NULL unless it was opened by name */
    int fd;      /* -1 once the contents are in `image` */
    char *image; /* or NULL */
    uint64_t size, inode;
    struct build_id id;
    enum arch arch;
    bool has_code, has_dwarf, has_symtab;
};

/* NULL unless it is a regular ELF file. */
struct elf_file *elf_file_open(const char *path);
/* Takes over `fd`, even on failure. */
struct elf_file *elf_file_from_fd(int fd);
struct elf_file *elf_file_from_image(const void *bytes, size_t size);
/* Accepts NULL. */
void elf_file_close(struct elf_file *file);
/* Gives up the file descriptor by reading everything into memory. */
bool elf_file_load(struct elf_file *file);

/* These two are thread-safe. */
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size);
/* A libelf handle of the caller's own, to be ended with elf_end; or NULL. */
Elf *elf_file_begin(const struct elf_file *file);

/* The section of this name, if it has contents in the file. */
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);

/* What .gnu_debugaltlink or DWARF 5's .debug_sup says of the file that dwz made. */
struct supplement_link {
    const char *path; /* it lives with the handle */
    struct build_id id;
    bool is_standard;
    bool is_supplement; /* this is that file */
};

bool elf_supplement_link(Elf *elf, struct supplement_link *link);
