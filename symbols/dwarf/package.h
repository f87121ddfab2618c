/* The indexes of a .dwp file, which holds the split units of a whole binary. */
#pragma once

#include "symbols/dwarf/sections.h"

/* A view of one unit's part of each section, by its id or a type's signature. Strings are shared.
 */
bool package_find(const struct debug_sections *package, enum debug_section index, uint64_t id,
                  struct debug_sections *unit);
