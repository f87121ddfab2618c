/* Reading one DWARF entry. Attributes are also looked for in its origin and its specification. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "naming/names.h"
#include "naming/store.h"

/* Declares `child` as each child of the entry that `parent` points to. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `child` is a name being declared */
#define DIE_EACH(child, parent)                                                                    \
    for (Dwarf_Die child##_entry, *child = die_first_child(parent, &child##_entry); child;         \
         child = die_next_sibling(child))
/* NOLINTEND(bugprone-macro-parentheses) */

Dwarf_Die *die_first_child(Dwarf_Die *parent, Dwarf_Die *child);
Dwarf_Die *die_next_sibling(Dwarf_Die *die);

const char *die_string(Dwarf_Die *die, unsigned attribute);
const char *die_linkage_name(Dwarf_Die *die);
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *value);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
/* An attribute of the entry itself, fit for dwarf_getlocation and its kin. */
bool die_location(Dwarf_Die *die, unsigned attribute, Dwarf_Attribute *location);
/* The entry that stands where the source declares the thing. */
Dwarf_Die die_origin(Dwarf_Die *die);
bool die_is_record(Dwarf_Die *die);
enum language die_language(Dwarf_Die *die);

/* The path that DW_AT_decl_file or DW_AT_call_file gives; it may be relative to the unit. */
const char *die_file(Dwarf_Die *die, unsigned attribute);
/* Accepts NULL for the file. */
const char *die_full_path(struct name_store *store, Dwarf_Die *unit, const char *file);
