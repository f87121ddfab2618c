#include "symbols/dwarf/mend.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/table.h"

/* Leaves `cursor` at the first opcode. Gives how many operands each standard opcode has. */
static const uint8_t *read_line_header(struct cursor *cursor, uint8_t offset_size,
                                       uint8_t *first_special)
{
    uint16_t version = cursor_u16(cursor);
    cursor_take(cursor, version >= 5 ? 2 : 0);
    uint64_t size = cursor_offset(cursor, offset_size);
    const uint8_t *bytes = cursor_take(cursor, size);
    struct cursor header = cursor_over(bytes, bytes ? (size_t)size : 0);
    cursor_take(&header, version >= 4 ? 5 : 4);
    *first_special = cursor_u8(&header);
    return cursor_take(&header, *first_special - 1u);
}

static void mend_line_program(struct debug_sections *sections, struct cursor cursor,
                              uint8_t offset_size)
{
    uint8_t first_special, *section = sections->of[DEBUG_LINE].bytes;
    const uint8_t *operand_counts = read_line_header(&cursor, offset_size, &first_special);
    bool has_address = false, is_dropped = false;
    while (operand_counts && !cursor.failed && cursor_left(&cursor)) {
        uint8_t opcode = cursor_u8(&cursor);
        if (opcode >= first_special)
            continue;
        if (opcode == DW_LNS_fixed_advance_pc) {
            cursor_u16(&cursor);
        } else if (opcode) {
            for (unsigned i = 0; i < operand_counts[opcode - 1]; i++)
                cursor_uleb128(&cursor);
        } else {
            uint64_t size = cursor_uleb128(&cursor);
            const uint8_t *extended = cursor_take(&cursor, size);
            if (extended && size && extended[0] == DW_LNE_end_sequence)
                has_address = false;
            if (!extended || (size != 5 && size != 9) || extended[0] != DW_LNE_set_address)
                continue;
            uint64_t address = size == 9 ? load_u64(extended + 1) : load_u32(extended + 1);
            if (!has_address)
                is_dropped = address < sections->code_start || address > sections->code_end;
            has_address = true;
            if (is_dropped)
                store_offset(section + (extended + 1 - section), sections->code_end + 1,
                             (size_t)size - 1);
        }
    }
}

void mend_dropped_lines(struct debug_sections *sections)
{
    struct section_bytes rest = sections->of[DEBUG_LINE];
    uint8_t offset_size;
    struct cursor program;
    while (sections->code_end && !(program = take_by_length(&rest, &offset_size)).failed)
        mend_line_program(sections, program, offset_size);
}

struct moved_abbreviation {
    uint64_t from, to;
};

static uint64_t copy_number(struct cursor *from, struct buffer *to)
{
    const uint8_t *start = from->at;
    uint64_t number = cursor_uleb128(from);
    buffer_append(to, start, (size_t)(from->at - start));
    return number;
}

static void copy_abbreviation(struct cursor *from, struct buffer *to)
{
    if (!copy_number(from, to))
        return;
    copy_number(from, to); /* the tag */
    copy_number(from, to); /* whether it has children */
    for (uint64_t name = 1, form = 1; name || form;) {
        name = copy_number(from, to);
        size_t before = to->size;
        form = copy_number(from, to);
        if (form == DW_FORM_implicit_const)
            copy_number(from, to);
        if (form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8) {
            buffer_truncate(to, before);
            buffer_u8(to, 0x80 | (DW_FORM_GNU_ref_alt & 0x7f));
            buffer_u8(to, DW_FORM_GNU_ref_alt >> 7);
        }
    }
}

static void renumber_units(struct debug_sections *sections, enum debug_section which,
                           const struct table *moved)
{
    struct unit_header unit;
    for (struct section_bytes rest = sections->of[which]; take_unit(&rest, which, &unit);) {
        struct cursor cursor = cursor_over(unit.abbreviations, unit.offset_size);
        uint64_t from = cursor_offset(&cursor, unit.offset_size);
        const struct moved_abbreviation *move = table_find(moved, &from);
        store_offset(unit.abbreviations, move ? move->to : UINT64_MAX, unit.offset_size);
    }
}

bool mend_supplementary_references(struct debug_sections *sections)
{
    struct section_bytes *old = &sections->of[DEBUG_ABBREV];
    struct cursor from = cursor_over(old->bytes, old->size);
    struct buffer mended = {0};
    struct table moved = TABLE_OF(struct moved_abbreviation, uint64_t);
    while (!mended.failed && !from.failed && cursor_left(&from)) {
        uint64_t offset = old->size - cursor_left(&from);
        struct moved_abbreviation *move = table_insert(&moved, &offset, NULL);
        if (move)
            move->to = mended.size;
        mended.failed = !move;
        copy_abbreviation(&from, &mended);
    }
    renumber_units(sections, DEBUG_INFO, &moved);
    renumber_units(sections, DEBUG_TYPES, &moved);
    table_free(&moved);
    free(old->bytes);
    *old = (struct section_bytes){(uint8_t *)mended.bytes, mended.size};
    return !mended.failed;
}
