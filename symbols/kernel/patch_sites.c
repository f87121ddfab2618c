#include "symbols/kernel/patch_sites.h"

#include "base/cursor.h"
#include "base/text.h"
#include "symbols/binary/binaries.h"

/* An entry starts with the site's address, and has its length further on. */
struct table_form {
    uint8_t entry_size, length_at; /* 0: a site is one instruction */
    bool is_absolute;              /* else 32 bits, counted from the entry */
};

/* x86-64 since Linux 6.3; AArch64, and x86-64 since 5.13; and x86-64 before that. */
static const struct table_form alternatives[] = {{14, 12, false}, {12, 10, false}, {13, 10, false}};
/* Until 6.8, x86-64's paravirtual calls had a table of their own. */
static const struct table_form paravirtual_calls[] = {{16, 9, true}};
/* Since 6.11, a few addresses and shifts are stand-ins in the file, with a table for each. */
static const struct table_form constants[] = {{4, 0, false}};

/* A module's code that only starts it is gone, and the linker has left these in its place. */
static bool is_left_open(const uint8_t *entry, struct table_form form)
{
    return form.is_absolute ? load_u64(entry) == 0 : load_u32(entry) == BIT(31);
}

/* Nothing names the form, but in the wrong one most sites lie outside the file. */
static bool read_as(struct binary *binary, const Elf_Data *table, uint64_t address,
                    struct table_form form)
{
    size_t before = binary->patch_sites.count;
    bool fits = table->d_size % form.entry_size == 0;
    for (size_t at = 0; fits && at < table->d_size; at += form.entry_size) {
        const uint8_t *entry = (const uint8_t *)table->d_buf + at;
        struct patch_site site = {
            form.is_absolute ? load_u64(entry) : address + at + (uint64_t)(int32_t)load_u32(entry),
            form.length_at ? entry[form.length_at] : 1};
        fits = is_left_open(entry, form) ||
               (binary_covers(binary, site.address) && VEC_PUSH(&binary->patch_sites, site));
    }
    if (!fits)
        binary->patch_sites.count = before;
    return fits;
}

static bool read_table(struct binary *binary, Elf *elf, const char *name,
                       const struct table_form *forms, size_t count)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_section_named(elf, name, &header);
    if (!section || !header.sh_size)
        return true;
    const Elf_Data *table = elf_rawdata(section, NULL);
    for (size_t i = 0; table && table->d_buf && i < count; i++)
        if (read_as(binary, table, header.sh_addr, forms[i]))
            return true;
    return false;
}

static bool read_constants(struct binary *binary, Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    bool ok = elf_getshdrstrndx(elf, &names) == 0;
    for (Elf_Scn *section = NULL; ok && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name &&
            (text_starts_with(name, "runtime_ptr_") || text_starts_with(name, "runtime_shift_")))
            ok = read_table(binary, elf, name, constants, 1);
    }
    return ok;
}

static int by_address(const void *left, const void *right)
{
    return compare_u64(((const struct patch_site *)left)->address,
                       ((const struct patch_site *)right)->address);
}

const patch_sites *binary_patch_sites(struct binary *binary)
{
    if (once_begin(&binary->reading_patch_sites)) {
        Elf *elf = binary_begin_elf(binary);
        binary->has_patch_sites =
            elf &&
            read_table(binary, elf, ".altinstructions", alternatives, COUNT_OF(alternatives)) &&
            read_table(binary, elf, ".parainstructions", paravirtual_calls, 1) &&
            read_constants(binary, elf);
        elf_end(elf);
        VEC_SORT(&binary->patch_sites, by_address);
        once_end(&binary->reading_patch_sites);
    }
    return binary->has_patch_sites ? &binary->patch_sites : NULL;
}
