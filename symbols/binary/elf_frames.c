/* Function bounds from .eh_frame, which stripping leaves in place. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "symbols/binary/elf_symbols.h"

struct frames {
    const unsigned char *ident;
    Elf_Data *data;
    uint64_t address;
};

static struct cursor cursor_in(const struct frames *frames, const uint8_t *start, size_t size)
{
    struct cursor in = cursor_over(start, size);
    bool big = frames->ident[EI_DATA] == ELFDATA2MSB;
    in.swap = big != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    return in;
}

static uint64_t read_encoded(const struct frames *frames, struct cursor *in, unsigned encoding)
{
    switch (encoding & 0xf) {
    case DW_EH_PE_absptr:
        return frames->ident[EI_CLASS] == ELFCLASS32 ? cursor_u32(in) : cursor_u64(in);
    case DW_EH_PE_udata4:
        return cursor_u32(in);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(in);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(in);
    default:
        in->failed = true;
        return 0;
    }
}

/* How the entries that refer to this common entry write their addresses. */
static unsigned address_encoding(const struct frames *frames, Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    if (dwarf_next_cfi(frames->ident, frames->data, true, offset, &next, &entry) != 0 ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;
    if (entry.cie.augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    struct cursor in =
        cursor_in(frames, entry.cie.augmentation_data, entry.cie.augmentation_data_size);
    for (const char *letter = entry.cie.augmentation; *letter && !in.failed; letter++) {
        if (*letter == 'R')
            return cursor_u8(&in);
        if (*letter == 'P')
            read_encoded(frames, &in, cursor_u8(&in));
        else if (*letter == 'L')
            cursor_u8(&in);
    }
    return in.failed ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

static bool add_frame(const struct frames *frames, const Dwarf_FDE *frame,
                      struct symbol_table *table)
{
    unsigned encoding = address_encoding(frames, frame->CIE_pointer), base = encoding & 0xf0;
    if (frame->end < frame->start || (base != DW_EH_PE_pcrel && base != DW_EH_PE_absptr))
        return true;
    struct cursor in = cursor_in(frames, frame->start, (size_t)(frame->end - frame->start));
    struct symbol_entry entry = {.is_code = true};
    entry.start = read_encoded(frames, &in, encoding);
    entry.size = read_encoded(frames, &in, encoding);
    if (base == DW_EH_PE_pcrel)
        entry.start +=
            frames->address + (uint64_t)(frame->start - (const uint8_t *)frames->data->d_buf);
    return in.failed || VEC_PUSH(&table->entries, entry);
}

bool elf_add_frames(const struct elf_file *file, struct symbol_table *table)
{
    Elf *elf = elf_file_begin(file);
    GElf_Shdr header;
    Elf_Data *data = elf ? elf_rawdata(elf_section_named(elf, ".eh_frame", &header), NULL) : NULL;
    bool ok = true;
    if (data && data->d_buf) {
        struct frames frames = {(unsigned char *)elf_getident(elf, NULL), data, header.sh_addr};
        Dwarf_CFI_Entry entry;
        Dwarf_Off offset = 0, next;
        while (ok && dwarf_next_cfi(frames.ident, data, true, offset, &next, &entry) == 0 &&
               next > offset) {
            ok = dwarf_cfi_cie_p(&entry) || add_frame(&frames, &entry.fde, table);
            offset = next;
        }
    }
    elf_end(elf);
    return ok;
}
