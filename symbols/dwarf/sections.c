#include "symbols/dwarf/sections.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum {
    COMPRESSED_BY_ZSTD = 2, /* older elf.h lacks ELFCOMPRESS_ZSTD */
    /* What one file may unpack to. Real DWARF shrinks by less than 30 times. */
    FREE_BYTES = 64 << 20,
    MOST_EXPANSION = 200,
    /* Zeros after each section: libdw 0.188 reads past a last string or header without an end. */
    SLACK = 16,
};

/* A string table, in the order of enum debug_section. */
#define SECTION_NAMES(ending)                                                                      \
    "\0.debug_info" ending "\0.debug_types" ending "\0.debug_abbrev" ending "\0.debug_addr" ending \
    "\0.debug_frame" ending "\0.debug_line" ending "\0.debug_line_str" ending                      \
    "\0.debug_loc" ending "\0.debug_loclists" ending "\0.debug_ranges" ending                      \
    "\0.debug_rnglists" ending "\0.debug_str" ending "\0.debug_str_offsets" ending                 \
    "\0.debug_cu_index\0.debug_tu_index"

static const char plain_names[] = SECTION_NAMES(""), split_names[] = SECTION_NAMES(".dwo");

/* How a section lies in the file. */
struct stored_section {
    uint32_t method; /* 0 if it is not compressed */
    uint64_t offset, size, whole_size;
};

static enum debug_section section_called(const char *name, bool is_split)
{
    if (!name || name[0] != '.')
        return DEBUG_SECTION_COUNT;
    name += name[1] == 'z' ? 2 : 1;
    const char *known = (is_split ? split_names : plain_names) + 1;
    enum debug_section which = 0;
    for (; which < DEBUG_SECTION_COUNT && strcmp(name, known + 1) != 0; which++)
        known += strlen(known) + 1;
    return which;
}

static bool read_storage(const struct elf_file *file, bool is_64_bit, const GElf_Shdr *header,
                         const char *name, struct stored_section *stored)
{
    *stored = (struct stored_section){0, header->sh_offset, header->sh_size, header->sh_size};
    if (stored->offset > file->size || stored->size > file->size - stored->offset)
        return false;
    bool is_standard = header->sh_flags & SHF_COMPRESSED;
    if (!is_standard && name[1] != 'z')
        return true;
    uint8_t head[sizeof(Elf64_Chdr)];
    size_t size = is_standard && is_64_bit ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
    if (stored->size < size || !elf_file_read(file, stored->offset, head, size))
        return false;
    stored->offset += size;
    stored->size -= size;
    if (is_standard) {
        stored->method = load_u32(head);
        stored->whole_size = is_64_bit ? load_u64(head + 8) : load_u32(head + 4);
        return stored->method == ELFCOMPRESS_ZLIB || stored->method == COMPRESSED_BY_ZSTD;
    }
    stored->method = ELFCOMPRESS_ZLIB;
    stored->whole_size = __builtin_bswap64(load_u64(head + 4));
    return memcmp(head, "ZLIB", 4) == 0;
}

static bool unpack(const struct elf_file *file, const struct stored_section *stored, uint8_t *to)
{
    size_t size = (size_t)stored->size;
    if (!stored->method)
        return elf_file_read(file, stored->offset, to, size);
    uint8_t *packed = malloc(size + 1);
    uLongf whole_size = (uLongf)stored->whole_size;
    bool ok = packed && elf_file_read(file, stored->offset, packed, size);
    if (ok && stored->method == COMPRESSED_BY_ZSTD)
        whole_size = ZSTD_decompress(to, whole_size, packed, size);
    else if (ok)
        ok = uncompress(to, &whole_size, packed, size) == Z_OK;
    free(packed);
    return ok && whole_size == stored->whole_size;
}

/* A .dwo file has a section of one name for each type unit. */
static bool append_section(const struct elf_file *file, const struct stored_section *stored,
                           struct section_bytes *section)
{
    uint8_t *bytes = realloc(section->bytes, section->size + (size_t)stored->whole_size + SLACK);
    if (!bytes)
        return false;
    section->bytes = bytes;
    bytes += section->size;
    section->size += (size_t)stored->whole_size;
    memset(section->bytes + section->size, 0, SLACK);
    return unpack(file, stored, bytes);
}

bool debug_sections_read(const struct elf_file *file, bool is_split,
                         struct debug_sections *sections)
{
    *sections = (struct debug_sections){.is_split = is_split, .code_start = UINT64_MAX};
    Elf *elf = elf_file_begin(file);
    size_t name_table;
    bool ok = elf && gelf_getehdr(elf, &sections->file_header) &&
              sections->file_header.e_ident[EI_DATA] == ELFDATA2LSB &&
              elf_getshdrstrndx(elf, &name_table) == 0;
    uint64_t room = min_u64(FREE_BYTES + file->size * MOST_EXPANSION, SIZE_MAX / 2);
    for (Elf_Scn *section = NULL; ok && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_flags & SHF_EXECINSTR) {
            sections->code_start = min_u64(sections->code_start, header.sh_addr);
            sections->code_end =
                max_u64(sections->code_end, add_saturating(header.sh_addr, header.sh_size));
        }
        const char *name = elf_strptr(elf, name_table, header.sh_name);
        enum debug_section which = section_called(name, is_split);
        struct stored_section stored = {0};
        if (which == DEBUG_SECTION_COUNT || header.sh_type == SHT_NOBITS)
            continue;
        ok = read_storage(file, gelf_getclass(elf) == ELFCLASS64, &header, name, &stored) &&
             add_saturating(stored.size, stored.whole_size) <= room &&
             append_section(file, &stored, &sections->of[which]);
        room -= stored.size + stored.whole_size;
    }
    elf_end(elf);
    if (!ok)
        debug_sections_free(sections);
    return ok;
}

void debug_sections_free(struct debug_sections *sections)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        free(sections->of[i].bytes);
        sections->of[i] = (struct section_bytes){0};
    }
}

static bool add_section(Elf *elf, GElf_Word type, size_t name, const void *bytes, size_t size)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = section ? elf_newdata(section) : NULL;
    GElf_Shdr header = {.sh_name = (GElf_Word)name, .sh_type = type, .sh_size = size};
    if (!data || !gelf_update_shdr(section, &header))
        return false;
    data->d_buf = (void *)bytes;
    data->d_size = size;
    data->d_align = 1;
    return true;
}

/* An ELF file that is yet to be written to `fd`. */
static Elf *draft_elf(const struct debug_sections *sections, int fd)
{
    const char *table = sections->is_split ? split_names : plain_names;
    GElf_Ehdr header = {.e_type = sections->file_header.e_type,
                        .e_machine = sections->file_header.e_machine,
                        .e_version = EV_CURRENT,
                        .e_shstrndx = 1};
    memcpy(header.e_ident, sections->file_header.e_ident, EI_NIDENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_WRITE, NULL);
    bool ok = elf && gelf_newehdr(elf, header.e_ident[EI_CLASS]) &&
              gelf_update_ehdr(elf, &header) &&
              add_section(elf, SHT_STRTAB, 0, table,
                          sections->is_split ? sizeof split_names : sizeof plain_names);
    for (size_t i = 0, name = 1; ok && i < DEBUG_SECTIONS_FOR_LIBDW; i++) {
        if (sections->of[i].size)
            ok = add_section(elf, SHT_PROGBITS, name, sections->of[i].bytes, sections->of[i].size);
        name += strlen(table + name) + 1;
    }
    if (ok)
        return elf;
    elf_end(elf);
    return NULL;
}

/* libdw reads the converted data up to 0.188, and the raw data since. */
static bool lend_bytes(Elf_Scn *section, struct section_bytes bytes)
{
    Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);
    if (!raw || !converted)
        return false;
    raw->d_buf = converted->d_buf = bytes.bytes;
    raw->d_size = converted->d_size = bytes.size;
    return true;
}

/* Many handles share large sections, so each gets a file of one-byte stand-ins and no copy. */
static Elf *elf_over(const struct debug_sections *sections)
{
    struct debug_sections stand_ins = *sections;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        stand_ins.of[i].size = sections->of[i].size != 0;
    int fd = debug_sections_write(&stand_ins);
    if (fd < 0)
        return NULL;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool ok = elf && elf_cntl(elf, ELF_C_FDREAD) == 0;
    close(fd);
    for (size_t i = 0, index = 2; ok && i < DEBUG_SECTIONS_FOR_LIBDW; i++)
        if (sections->of[i].size)
            ok = lend_bytes(elf_getscn(elf, index++), sections->of[i]);
    if (ok)
        return elf;
    elf_end(elf);
    return NULL;
}

Dwarf *debug_sections_begin(const struct debug_sections *sections)
{
    if (!sections->of[DEBUG_INFO].size || !sections->of[DEBUG_ABBREV].size)
        return NULL;
    Elf *elf = elf_over(sections);
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        elf_end(elf);
    return dwarf;
}

void debug_sections_end(Dwarf *dwarf)
{
    Elf *elf = dwarf_getelf(dwarf);
    dwarf_end(dwarf);
    elf_end(elf);
}

int debug_sections_write(const struct debug_sections *sections)
{
    int fd = memfd_create("dwarf", MFD_CLOEXEC);
    Elf *elf = draft_elf(sections, fd);
    off_t size = elf ? elf_update(elf, ELF_C_WRITE) : -1;
    elf_end(elf);
    if (size > 0 || fd < 0)
        return fd;
    close(fd);
    return -1;
}

struct cursor take_by_length(struct section_bytes *rest, uint8_t *offset_size)
{
    struct cursor cursor = cursor_over(rest->bytes, rest->size);
    uint64_t length = cursor_u32(&cursor);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (*offset_size == 8)
        length = cursor_u64(&cursor);
    const uint8_t *inside = cursor_take(&cursor, length);
    if (!inside)
        return cursor;
    *rest = (struct section_bytes){rest->bytes + (cursor.at - rest->bytes), cursor_left(&cursor)};
    return cursor_over(inside, (size_t)length);
}

bool take_unit(struct section_bytes *rest, enum debug_section section, struct unit_header *unit)
{
    *unit = (struct unit_header){.whole = *rest, .is_type = section == DEBUG_TYPES};
    struct cursor cursor = take_by_length(rest, &unit->offset_size);
    unit->whole.size -= rest->size;
    unit->version = cursor_u16(&cursor);
    if (unit->version >= 5) {
        uint8_t type = cursor_u8(&cursor);
        unit->is_type = type == DW_UT_type || type == DW_UT_split_type;
        cursor_u8(&cursor); /* the size of an address */
    }
    const uint8_t *abbreviations = cursor_take(&cursor, unit->offset_size);
    if (unit->version < 5)
        cursor_u8(&cursor);
    unit->signature = unit->is_type ? cursor_u64(&cursor) : 0;
    if (!cursor.failed)
        unit->abbreviations = unit->whole.bytes + (abbreviations - unit->whole.bytes);
    return !cursor.failed;
}
