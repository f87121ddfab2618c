#include "symbols/binary/offset_table.h"

#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/binary/binaries.h"

enum {
    SLOT_SIZE = 8,
    MOST_SLOTS = 1 << 20,
};

void offset_table_bounds(Elf *elf, uint64_t *start, uint64_t *end)
{
    size_t names;
    GElf_Shdr header;
    *start = UINT64_MAX;
    *end = 0;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);) {
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (name && (!strcmp(name, ".got") || !strcmp(name, ".got.plt"))) {
            *start = min_u64(*start, header.sh_addr);
            *end = max_u64(*end, header.sh_addr + header.sh_size);
        }
    }
}

static uint64_t *slot_at(const struct binary *binary, uint64_t address)
{
    uint64_t offset = address - binary->table_start;
    return offset % SLOT_SIZE == 0 && offset / SLOT_SIZE < binary->table.count
               ? &binary->table.items[offset / SLOT_SIZE]
               : NULL;
}

static void relocate(struct binary *binary, Elf_Data *relocations)
{
    GElf_Rela entry;
    for (int i = 0; i < INT_MAX && gelf_getrela(relocations, i, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info), *slot = slot_at(binary, entry.r_offset);
        if (slot)
            *slot = type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE
                        ? (uint64_t)entry.r_addend
                        : 0;
    }
}

static void read_table(struct binary *binary, Elf *elf)
{
    uint64_t end;
    GElf_Ehdr head;
    GElf_Shdr header;
    offset_table_bounds(elf, &binary->table_start, &end);
    size_t count = end > binary->table_start ? (end - binary->table_start) / SLOT_SIZE : 0, size;
    if (!count || count > MOST_SLOTS || gelf_getclass(elf) != ELFCLASS64 ||
        !gelf_getehdr(elf, &head) || !(binary->table.items = calloc(count, SLOT_SIZE)))
        return;
    binary->table.count = count;
    /* The linker fills in what it can only in a program that is never moved. */
    const uint8_t *bytes =
        head.e_type == ET_EXEC ? binary_bytes(binary, binary->table_start, &size) : NULL;
    if (bytes && size >= count * SLOT_SIZE)
        memcpy(binary->table.items, bytes, count * SLOT_SIZE);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);)
        if (header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC))
            relocate(binary, elf_getdata(at, NULL));
}

static const uint64_t *find_slot(struct binary *binary, uint64_t address)
{
    const struct elf_file *file = binary_file(binary);
    if (file && file->has_code && once_begin(&binary->reading_table)) {
        Elf *elf = elf_file_begin(file);
        read_table(binary, elf);
        elf_end(elf);
        once_end(&binary->reading_table);
    }
    return slot_at(binary, address);
}

bool offset_table_covers(struct binary *binary, uint64_t address)
{
    return find_slot(binary, address) != NULL;
}

bool offset_table_value(struct binary *binary, uint64_t address, uint64_t bias, uint64_t *value)
{
    const uint64_t *slot = find_slot(binary, address);
    if (!slot || !*slot)
        return false;
    *value = *slot + bias;
    return true;
}
