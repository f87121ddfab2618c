/* The types of Fortran that C has no like of: its arrays, their descriptors and common blocks. */
#pragma once

#include "naming/dwarf_types.h"

/* "real(8)" for GCC's "real(kind=8)". */
const char *fortran_scalar_name(struct name_store *store, const char *name);
/* Makes an array of `type`, whose target is the element; or a descriptor, if it has one. */
void fortran_read_array(struct type *type);
void fortran_descriptor_members(struct type *descriptor, member_list *list, unsigned depth);
/* A common block is read as a record of its variables. */
void fortran_read_common_block(struct type *type);
void fortran_common_members(struct type *block, member_list *list, unsigned depth);
