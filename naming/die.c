#include "naming/die.h"

#include "base/limits.h"
#include "base/text.h"

Dwarf_Die *die_first_child(Dwarf_Die *parent, Dwarf_Die *child)
{
    return dwarf_child(parent, child) == 0 ? child : NULL;
}

Dwarf_Die *die_next_sibling(Dwarf_Die *die)
{
    return dwarf_siblingof(die, die) == 0 ? die : NULL;
}

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

const char *die_linkage_name(Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_linkage_name);
    return name ? name : die_string(die, DW_AT_MIPS_linkage_name);
}

bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *value)
{
    Dwarf_Attribute found;
    Dwarf_Word word;
    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &word) != 0)
        return false;
    *value = word;
    return true;
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), target) != NULL;
}

/*
 * Go writes expressions as blocks, which libdw refuses from DWARF 4 on. A length under 128 reads
 * the same in both forms.
 */
bool die_location(Dwarf_Die *die, unsigned attribute, Dwarf_Attribute *location)
{
    Dwarf_Block block;
    if (!dwarf_attr(die, attribute, location))
        return false;
    if (location->form == DW_FORM_block1 && dwarf_formblock(location, &block) == 0 &&
        block.length < 128)
        location->form = DW_FORM_exprloc;
    return true;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
    Dwarf_Die origin = *die;
    for (unsigned step = 0; step < LIMIT_TYPE_DEPTH; step++) {
        Dwarf_Attribute link;
        Dwarf_Die next;
        if (!dwarf_attr(&origin, DW_AT_abstract_origin, &link) &&
            !dwarf_attr(&origin, DW_AT_specification, &link))
            break;
        if (!dwarf_formref_die(&link, &next))
            break;
        origin = next;
    }
    return origin;
}

bool die_is_record(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

enum language die_language(Dwarf_Die *die)
{
    enum {
        CXX17 = 0x2a,
        CXX20 = 0x2b,
        C17 = 0x2c,
        FORTRAN18 = 0x2d,
    };
    Dwarf_Die unit;
    if (!dwarf_diecu(die, &unit, NULL, NULL))
        return LANGUAGE_UNKNOWN;
    switch (dwarf_srclang(&unit)) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case C17:
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case CXX17:
    case CXX20:
        return LANGUAGE_CXX;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case FORTRAN18:
        return LANGUAGE_FORTRAN;
    default:
        return LANGUAGE_UNKNOWN;
    }
}

/* Not dwarf_decl_file: some versions refuse file 0, which DWARF 5 allows and clang uses. */
const char *die_file(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Half version;
    Dwarf_Files *files;
    size_t count;
    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &index) != 0 ||
        !dwarf_cu_die(found.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, &count) != 0 ||
        index >= count)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

const char *die_full_path(struct name_store *store, Dwarf_Die *unit, const char *file)
{
    const char *folder = file && file[0] != '/' ? die_string(unit, DW_AT_comp_dir) : NULL;
    if (!folder || text_starts_with(file, folder))
        return file;
    return store_printf(store, "%s/%s", folder, file);
}
