/* Split DWARF: the units that a binary holds only skeletons of. For one thread at a time. */
#pragma once

#include "base/table.h"
#include "symbols/binary/locator.h"
#include "symbols/dwarf/sections.h"

struct split_dwarf {
    struct split_owner owner;
    const struct debug_sections *skeletons;
    bool has_sought_package;
    struct elf_file *package_file;
    struct debug_sections package;
    VEC(struct debug_sections) with_types; /* of the .dwo files that hold type units */
    struct table types;                    /* by signature */
    VEC(Dwarf *) handles;
    VEC(uint8_t *) own_skeletons;
};

void split_init(struct split_dwarf *split, struct split_owner owner,
                const struct debug_sections *skeletons);
void split_free(struct split_dwarf *split);

/* The name of the file with the unit's entries; NULL unless it is a skeleton. */
const char *split_file_name(Dwarf_Die *unit);
/* Reads the unit anew each time. False if no file has it. */
bool split_unit(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *unit);
/* The type of a type unit in the package, or in the file of a unit that was read. */
bool split_type(struct split_dwarf *split, uint64_t signature, Dwarf_Die *type);

/* For archives. The package if it has the unit, else NULL; it stays `split`'s. */
const struct elf_file *split_package_with(struct split_dwarf *split, Dwarf_Die *skeleton);
/* The unit's own file, for the caller to close, or NULL. `key` is its name in an archive. */
struct elf_file *split_own_file(struct split_dwarf *split, Dwarf_Die *skeleton,
                                struct binary_identity *key);
