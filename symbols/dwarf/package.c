#include "symbols/dwarf/package.h"

/* Version 2 is GNU's, for DWARF 4. */
static enum debug_section section_of_column(uint32_t version, uint32_t column)
{
    switch (column) {
    case 1:
        return DEBUG_INFO;
    case 2:
        return DEBUG_TYPES;
    case 3:
        return DEBUG_ABBREV;
    case 4:
        return DEBUG_LINE;
    case 5:
        return version == 2 ? DEBUG_LOC : DEBUG_LOCLISTS;
    case 6:
        return DEBUG_STR_OFFSETS;
    case 8:
        return version == 2 ? DEBUG_SECTION_COUNT : DEBUG_RNGLISTS;
    default:
        return DEBUG_SECTION_COUNT;
    }
}

/* Rows count from 1. */
static uint32_t find_row(const uint8_t *ids, const uint8_t *rows, uint32_t slots, uint64_t id)
{
    uint64_t mask = slots - 1u, slot = id & mask, step = (id >> 32 & mask) | 1;
    for (uint32_t tried = 0; tried < slots; tried++, slot = (slot + step) & mask) {
        uint32_t row = load_u32(rows + 4 * slot);
        if (!row || load_u64(ids + 8 * slot) == id)
            return row;
    }
    return 0;
}

bool package_find(const struct debug_sections *package, enum debug_section index, uint64_t id,
                  struct debug_sections *unit)
{
    struct cursor cursor = cursor_over(package->of[index].bytes, package->of[index].size);
    uint32_t version = cursor_u32(&cursor), columns = cursor_u32(&cursor);
    uint32_t units = cursor_u32(&cursor), slots = cursor_u32(&cursor);
    const uint8_t *ids = cursor_take_array(&cursor, slots, 8);
    const uint8_t *rows = cursor_take_array(&cursor, slots, 4);
    const uint8_t *heads = cursor_take_array(&cursor, columns, 4);
    const uint8_t *offsets = cursor_take_array(&cursor, (uint64_t)units * columns, 4);
    const uint8_t *sizes = cursor_take_array(&cursor, (uint64_t)units * columns, 4);
    if (cursor.failed || (version != 2 && version != 5) || columns > DEBUG_SECTION_COUNT)
        return false;
    uint32_t row = find_row(ids, rows, slots, id);
    if (!row || row > units)
        return false;
    *unit = (struct debug_sections){.is_split = true, .file_header = package->file_header};
    unit->of[DEBUG_STR] = package->of[DEBUG_STR];
    for (size_t column = 0; column < columns; column++) {
        enum debug_section which = section_of_column(version, load_u32(heads + 4 * column));
        size_t cell = 4 * ((size_t)(row - 1) * columns + column);
        uint64_t offset = load_u32(offsets + cell), size = load_u32(sizes + cell);
        if (which == DEBUG_SECTION_COUNT || !size)
            continue;
        if (offset + size > package->of[which].size)
            return false;
        unit->of[which] = (struct section_bytes){package->of[which].bytes + offset, (size_t)size};
    }
    return true;
}
