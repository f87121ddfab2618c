/*
 * The debug sections of one file, unpacked into our own memory. libdw is shown these instead of the
 * file, so that they can be mended first and it finds no name of another file to open.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "symbols/binary/elf_file.h"

enum debug_section {
    DEBUG_INFO,
    DEBUG_TYPES,
    DEBUG_ABBREV,
    DEBUG_ADDR,
    DEBUG_FRAME,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_LOC,
    DEBUG_LOCLISTS,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_SECTIONS_FOR_LIBDW,
    DEBUG_CU_INDEX = DEBUG_SECTIONS_FOR_LIBDW,
    DEBUG_TU_INDEX,
    DEBUG_SECTION_COUNT
};

struct section_bytes {
    uint8_t *bytes;
    size_t size;
};

/* A copy of the struct is a view of the same bytes. */
struct debug_sections {
    struct section_bytes of[DEBUG_SECTION_COUNT];
    bool is_split; /* their names end in .dwo */
    GElf_Ehdr file_header;
    uint64_t code_start, code_end; /* around all of the file's code */
};

/* False, with nothing to free, if one is damaged or packed in an unknown way. */
bool debug_sections_read(const struct elf_file *file, bool is_split,
                         struct debug_sections *sections);
void debug_sections_free(struct debug_sections *sections);

/* The bytes must outlive the handle. NULL if libdw has no use for them. */
Dwarf *debug_sections_begin(const struct debug_sections *sections);
/* Accepts NULL. */
void debug_sections_end(Dwarf *dwarf);
/* A descriptor of an ELF file in memory that holds a copy, or -1. */
int debug_sections_write(const struct debug_sections *sections);

/* One unit of .debug_info or .debug_types. */
struct unit_header {
    struct section_bytes whole;
    uint8_t *abbreviations; /* where the header keeps their offset */
    uint8_t offset_size;
    uint16_t version;
    bool is_type;
    uint64_t signature; /* of a type */
};

/* Takes the next unit off `rest`, which is part of `section`. */
bool take_unit(struct section_bytes *rest, enum debug_section section, struct unit_header *unit);
/* Takes off `rest` something that starts with its length, and gives a cursor after that. */
struct cursor take_by_length(struct section_bytes *rest, uint8_t *offset_size);

static inline uint64_t cursor_offset(struct cursor *cursor, uint8_t offset_size)
{
    return offset_size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* Little-endian, as are all the machines that we know. */
static inline void store_offset(uint8_t *at, uint64_t value, size_t size)
{
    memcpy(at, &value, size);
}
