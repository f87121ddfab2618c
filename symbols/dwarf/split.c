#include "symbols/dwarf/split.h"

#include <dwarf.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "symbols/dwarf/package.h"
#include "symbols/dwarf/skeleton.h"

struct type_unit {
    uint64_t signature;
    size_t file; /* in `with_types`, plus 1; or 0 */
    enum debug_section section;
    struct section_bytes bytes;
    bool is_read;
    Dwarf_Die type;
};

/* The sections of the file that turns out to hold a unit. */
struct wanted_unit {
    uint64_t id;
    struct debug_sections sections;
};

void split_init(struct split_dwarf *split, struct split_owner owner,
                const struct debug_sections *skeletons)
{
    *split = (struct split_dwarf){
        .owner = owner, .skeletons = skeletons, .types = TABLE_OF(struct type_unit, uint64_t)};
}

void split_free(struct split_dwarf *split)
{
    VEC_EACH (handle, &split->handles)
        debug_sections_end(*handle);
    VEC_EACH (bytes, &split->own_skeletons)
        free(*bytes);
    VEC_EACH (sections, &split->with_types)
        debug_sections_free(sections);
    VEC_FREE(&split->handles);
    VEC_FREE(&split->own_skeletons);
    VEC_FREE(&split->with_types);
    table_free(&split->types);
    debug_sections_free(&split->package);
    elf_file_close(split->package_file);
}

static const char *own_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

const char *split_file_name(Dwarf_Die *unit)
{
    const char *name = own_string(unit, DW_AT_dwo_name);
    return name ? name : own_string(unit, DW_AT_GNU_dwo_name);
}

static uint64_t id_of(Dwarf_CU *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static Dwarf *begin_handle(struct split_dwarf *split, const struct debug_sections *sections)
{
    Dwarf *dwarf = debug_sections_begin(sections);
    if (!dwarf || VEC_PUSH(&split->handles, dwarf))
        return dwarf;
    debug_sections_end(dwarf);
    return NULL;
}

static bool is_package(const struct elf_file *file, void *context)
{
    struct debug_sections *package = context;
    if (debug_sections_read(file, true, package) && package->of[DEBUG_CU_INDEX].size)
        return true;
    debug_sections_free(package);
    return false;
}

static bool find_in_package(struct split_dwarf *split, Dwarf_Die *skeleton,
                            struct debug_sections *unit)
{
    if (!split->has_sought_package)
        split->package_file =
            locate_package(&split->owner, (struct file_test){is_package, &split->package});
    split->has_sought_package = true;
    return package_find(&split->package, DEBUG_CU_INDEX, id_of(skeleton->cu), unit);
}

const struct elf_file *split_package_with(struct split_dwarf *split, Dwarf_Die *skeleton)
{
    struct debug_sections unit;
    return find_in_package(split, skeleton, &unit) ? split->package_file : NULL;
}

static bool holds_unit(const struct elf_file *file, void *context)
{
    struct wanted_unit *wanted = context;
    if (!debug_sections_read(file, true, &wanted->sections))
        return false;
    Dwarf *dwarf = debug_sections_begin(&wanted->sections);
    bool holds = false;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         !holds && dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL) == 0;)
        holds = type == DW_UT_split_compile && id_of(unit) == wanted->id;
    debug_sections_end(dwarf);
    if (!holds)
        debug_sections_free(&wanted->sections);
    return holds;
}

static struct elf_file *find_own_file(struct split_dwarf *split, Dwarf_Die *skeleton,
                                      struct wanted_unit *wanted)
{
    *wanted = (struct wanted_unit){.id = id_of(skeleton->cu)};
    return locate_split_file(&split->owner, wanted->id, own_string(skeleton, DW_AT_comp_dir),
                             split_file_name(skeleton), (struct file_test){holds_unit, wanted});
}

struct elf_file *split_own_file(struct split_dwarf *split, Dwarf_Die *skeleton,
                                struct binary_identity *key)
{
    struct wanted_unit wanted;
    struct elf_file *file = find_own_file(split, skeleton, &wanted);
    debug_sections_free(&wanted.sections);
    *key = split_file_identity(split->owner.identity, wanted.id);
    return file;
}

/* Takes over `sections`. */
static void keep_type_units(struct split_dwarf *split, struct debug_sections *sections)
{
    size_t before = split->types.count;
    bool has_room = VEC_RESERVE(&split->with_types, split->with_types.count + 1);
    for (enum debug_section which = DEBUG_INFO; has_room && which <= DEBUG_TYPES; which++) {
        struct unit_header unit;
        for (struct section_bytes rest = sections->of[which]; take_unit(&rest, which, &unit);) {
            bool added = false;
            struct type_unit *entry =
                unit.is_type ? table_insert(&split->types, &unit.signature, &added) : NULL;
            if (entry && added)
                *entry = (struct type_unit){.signature = unit.signature,
                                            .file = split->with_types.count + 1,
                                            .section = which,
                                            .bytes = unit.whole};
        }
    }
    if (split->types.count > before)
        split->with_types.items[split->with_types.count++] = *sections;
    else
        debug_sections_free(sections);
}

/* Copies the strings that one unit uses, unless that comes to more than all the package's. */
static void copy_own_strings(struct debug_sections *sections, const struct unit_header *unit,
                             struct buffer *offsets, struct buffer *strings)
{
    struct section_bytes all = sections->of[DEBUG_STR], table = sections->of[DEBUG_STR_OFFSETS];
    size_t size = unit->offset_size, header_size = unit->version >= 5 ? 2 * size : 0;
    if (table.size <= header_size)
        return;
    buffer_append(offsets, table.bytes, table.size);
    for (size_t at = header_size; at + size <= table.size; at += size) {
        uint64_t offset = size == 8 ? load_u64(table.bytes + at) : load_u32(table.bytes + at);
        const char *text = offset < all.size ? (const char *)all.bytes + offset : "";
        if (offsets->failed || strings->size > all.size)
            return;
        store_offset((uint8_t *)offsets->bytes + at, strings->size, size);
        buffer_append(strings, text, strlen(text) + 1);
    }
    if (offsets->failed || strings->failed)
        return;
    sections->of[DEBUG_STR] = (struct section_bytes){(uint8_t *)strings->bytes, strings->size};
    sections->of[DEBUG_STR_OFFSETS].bytes = (uint8_t *)offsets->bytes;
}

/* Without the type units and their table of files, which libdw would take for the unit's too. */
static int write_compile_units(struct debug_sections sections)
{
    struct buffer units = {0}, offsets = {0}, strings = {0};
    struct unit_header unit, last = {.offset_size = 4};
    for (struct section_bytes rest = sections.of[DEBUG_INFO]; take_unit(&rest, DEBUG_INFO, &unit);)
        if (!unit.is_type) {
            buffer_append(&units, unit.whole.bytes, unit.whole.size);
            last = unit;
        }
    sections.of[DEBUG_INFO] = (struct section_bytes){(uint8_t *)units.bytes, units.size};
    sections.of[DEBUG_TYPES] = sections.of[DEBUG_LINE] = (struct section_bytes){0};
    copy_own_strings(&sections, &last, &offsets, &strings);
    /* With the zero that follows them, in case the last string has no end. */
    sections.of[DEBUG_STR].size += sections.of[DEBUG_STR].size != 0;
    int fd = units.failed ? -1 : debug_sections_write(&sections);
    buffer_free(&units);
    buffer_free(&offsets);
    buffer_free(&strings);
    return fd;
}

/* libdw joins a unit to its skeleton only by opening the file that the skeleton names. */
static bool join_unit(struct split_dwarf *split, Dwarf_Die *skeleton,
                      const struct debug_sections *sections, Dwarf_Die *unit)
{
    int fd = write_compile_units(*sections);
    if (fd < 0)
        return false;
    struct debug_sections own = *split->skeletons;
    uint8_t *bytes = skeleton_redirect(skeleton, descriptor_path_of(fd).text, &own);
    Dwarf *dwarf = NULL;
    Dwarf_CU *first;
    if (bytes && VEC_PUSH(&split->own_skeletons, bytes))
        dwarf = begin_handle(split, &own);
    else
        free(bytes);
    bool ok = dwarf_get_units(dwarf, NULL, &first, NULL, NULL, NULL, unit) == 0 && unit->addr;
    close(fd);
    return ok;
}

bool split_unit(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
    struct wanted_unit wanted;
    if (find_in_package(split, skeleton, &wanted.sections) &&
        join_unit(split, skeleton, &wanted.sections, unit))
        return true;
    struct elf_file *file = find_own_file(split, skeleton, &wanted);
    bool ok = file && join_unit(split, skeleton, &wanted.sections, unit);
    keep_type_units(split, &wanted.sections);
    elf_file_close(file);
    return ok;
}

static void read_type_unit(struct split_dwarf *split, struct type_unit *entry)
{
    /* libdw wants a .debug_info before it reads .debug_types: an empty unit of DWARF 4. */
    static const uint8_t empty_unit[] = {8, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, 0};
    struct debug_sections sections;
    if (entry->file) {
        sections = split->with_types.items[entry->file - 1];
        sections.of[DEBUG_INFO] = sections.of[DEBUG_TYPES] = (struct section_bytes){0};
        sections.of[entry->section] = entry->bytes;
    } else if (!package_find(&split->package, DEBUG_TU_INDEX, entry->signature, &sections)) {
        return;
    }
    if (!sections.of[DEBUG_INFO].size)
        sections.of[DEBUG_INFO] = (struct section_bytes){(uint8_t *)empty_unit, sizeof empty_unit};
    Dwarf *dwarf = begin_handle(split, &sections);
    uint8_t type;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL) == 0;)
        if ((type == DW_UT_type || type == DW_UT_split_type) && id_of(unit) == entry->signature)
            dwarf_cu_info(unit, NULL, NULL, NULL, &entry->type, NULL, NULL, NULL);
}

bool split_type(struct split_dwarf *split, uint64_t signature, Dwarf_Die *type)
{
    struct type_unit *entry = table_insert(&split->types, &signature, NULL);
    if (!entry)
        return false;
    if (!entry->is_read)
        read_type_unit(split, entry);
    entry->is_read = true;
    *type = entry->type;
    return type->addr != NULL;
}
