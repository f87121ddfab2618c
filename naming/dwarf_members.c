/* The members of a record, as DWARF has them. */
#include "base/limits.h"
#include "naming/dwarf_types.h"
#include "naming/fortran.h"
#include "naming/regions.h"

enum {
    GO_EMBEDDED_FIELD = 0x2903, /* an attribute */
};

/* False for a virtual base class, whose place only the running program knows. */
static bool read_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    *offset = 0;
    if (!dwarf_attr(die, DW_AT_data_member_location, &location) ||
        die_number(die, DW_AT_data_member_location, offset))
        return true;
    if (dwarf_getlocation(&location, &ops, &count) != 0 || count != 1 ||
        ops[0].atom != DW_OP_plus_uconst)
        return false;
    *offset = ops[0].number;
    return true;
}

static void place_bit_field(Dwarf_Die *die, uint64_t bits, struct member *member)
{
    uint64_t first = member->offset * 8, from_top, unit = member->size;
    if (!die_number(die, DW_AT_data_bit_offset, &first) &&
        die_number(die, DW_AT_bit_offset, &from_top)) {
        die_number(die, DW_AT_byte_size, &unit);
        first += unit * 8 - from_top - bits;
    }
    member->bit_size = (uint8_t)min_u64(bits, UINT8_MAX);
    member->offset = first / 8;
    member->size = (first % 8 + member->bit_size + 7) / 8;
}

static void read_member(struct type *record, Dwarf_Die *die, member_list *list, unsigned depth)
{
    struct member member = {.is_base_class = dwarf_tag(die) == DW_TAG_inheritance};
    uint64_t bits;
    Dwarf_Attribute flag;
    bool is_set;
    if (dwarf_hasattr(die, DW_AT_declaration) || !read_offset(die, &member.offset))
        return;
    member.name = member.is_base_class ? NULL : dwarf_diename(die);
    member.type =
        type_complete_below(type_of(dwarf_types_of(record), die, record->language), depth);
    member.origin = store_copy(record->types->store, die, 1, sizeof *die);
    member.size = member.type->size;
    member.is_embedded = record->language == LANGUAGE_GO &&
                         dwarf_formflag(dwarf_attr(die, GO_EMBEDDED_FIELD, &flag), &is_set) == 0 &&
                         is_set;
    if (!die_number(die, DW_AT_alignment, &member.alignment) || !member.alignment)
        member.alignment = member.type->alignment;
    if (die_number(die, DW_AT_bit_size, &bits))
        place_bit_field(die, bits, &member);
    const struct type *core = member.type->core;
    bool is_empty = core->kind == TYPE_RECORD && !core->members.count &&
                    (member.is_base_class ? core->size == 1 : record->language == LANGUAGE_RUST);
    if (!is_empty && member.offset <= record->size)
        STORE_PUSH(record->types->store, list, member);
}

static void read_members(struct type *record, Dwarf_Die *parent, member_list *list, unsigned depth)
{
    DIE_EACH (die, parent) {
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_member || tag == DW_TAG_inheritance) {
            read_member(record, die, list, depth);
        } else if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) &&
                   depth < LIMIT_TYPE_DEPTH) {
            record->members_overlap = true;
            read_members(record, die, list, depth + 1);
        }
    }
}

void dwarf_members(struct type *record, member_list *list, unsigned depth)
{
    if (record->is_closure && record->language == LANGUAGE_FORTRAN)
        region_members(record, list, depth);
    if (list->count)
        return;
    if (record->is_descriptor)
        fortran_descriptor_members(record, list, depth);
    else if (dwarf_tag(record->origin) == DW_TAG_common_block)
        fortran_common_members(record, list, depth);
    else
        read_members(record, record->origin, list, depth);
}
