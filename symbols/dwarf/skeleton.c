#include "symbols/dwarf/skeleton.h"

#include <dwarf.h>

#include "base/buffer.h"

struct skeleton_draft {
    Dwarf_Die *model;
    struct buffer entry, abbreviation;
};

static void add_attribute(struct skeleton_draft *draft, unsigned name, uint8_t form,
                          const void *value, size_t size)
{
    if (name >= 0x80)
        buffer_u8(&draft->abbreviation, (uint8_t)(name | 0x80));
    buffer_u8(&draft->abbreviation, (uint8_t)(name >= 0x80 ? name >> 7 : name));
    buffer_u8(&draft->abbreviation, form);
    buffer_append(&draft->entry, value, size);
}

static void copy_offset(struct skeleton_draft *draft, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(draft->model, name, &attribute), &offset) == 0)
        add_attribute(draft, name, DW_FORM_sec_offset, &offset, sizeof offset);
}

/* In the 64-bit format, which holds any offset. */
static void write_header(struct buffer *out, Dwarf_Half version, uint8_t address_size, uint64_t id)
{
    buffer_u32(out, UINT32_MAX);
    buffer_u64(out, 0);
    buffer_u16(out, version >= 5 ? 5 : 4);
    if (version >= 5) {
        buffer_u8(out, DW_UT_skeleton);
        buffer_u8(out, address_size);
        buffer_u64(out, 0);
        buffer_u64(out, id);
    } else {
        buffer_u64(out, 0);
        buffer_u8(out, address_size);
    }
}

uint8_t *skeleton_redirect(Dwarf_Die *skeleton, const char *path, struct debug_sections *sections)
{
    static const unsigned offsets[] = {DW_AT_stmt_list, DW_AT_addr_base, DW_AT_rnglists_base,
                                       DW_AT_GNU_addr_base, DW_AT_GNU_ranges_base};
    struct skeleton_draft draft = {.model = skeleton};
    Dwarf_Half version;
    uint64_t id;
    uint8_t address_size;
    if (dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, &address_size, NULL) != 0)
        return NULL;
    write_header(&draft.entry, version, address_size, id);
    uint8_t head[] = {1, version >= 5 ? DW_TAG_skeleton_unit : DW_TAG_compile_unit, DW_CHILDREN_no};
    buffer_append(&draft.abbreviation, head, sizeof head);
    buffer_u8(&draft.entry, head[0]);

    add_attribute(&draft, DW_AT_GNU_dwo_name, DW_FORM_string, path, strlen(path) + 1);
    add_attribute(&draft, DW_AT_GNU_dwo_id, DW_FORM_data8, &id, sizeof id);
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    if (folder)
        add_attribute(&draft, DW_AT_comp_dir, DW_FORM_string, folder, strlen(folder) + 1);
    Dwarf_Addr base;
    if (dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &attribute), &base) == 0)
        add_attribute(&draft, DW_AT_low_pc, DW_FORM_addr, &base, address_size);
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        copy_offset(&draft, offsets[i]);
    buffer_extend(&draft.abbreviation, 3);

    size_t size = draft.entry.size, abbreviation_size = draft.abbreviation.size;
    buffer_append(&draft.entry, draft.abbreviation.bytes, abbreviation_size);
    bool failed = draft.entry.failed || draft.abbreviation.failed;
    buffer_free(&draft.abbreviation);
    if (failed) {
        buffer_free(&draft.entry);
        return NULL;
    }
    uint8_t *bytes = (uint8_t *)draft.entry.bytes;
    store_offset(bytes + 4, size - 12, 8);
    sections->of[DEBUG_INFO] = (struct section_bytes){bytes, size};
    sections->of[DEBUG_ABBREV] = (struct section_bytes){bytes + size, abbreviation_size};
    sections->of[DEBUG_TYPES] = (struct section_bytes){0};
    return bytes;
}
