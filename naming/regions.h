/*
 * GCC hands an OpenMP region a record of the variables that it shares, and in Fortran describes its
 * members in part or not at all. The places of the region's own variables tell what they are.
 */
#pragma once

#include "naming/dwarf_types.h"

/* Notes the function that starts at `entry`, if it is a region. Comes before its types are read. */
void region_note(struct dwarf_types *types, Dwarf_Die *function, uint64_t entry);
/* Adds nothing unless the record is that of a noted region. */
void region_members(struct type *record, member_list *list, unsigned depth);
