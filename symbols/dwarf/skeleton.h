/* Writes the skeleton of a split unit. */
#pragma once

#include "symbols/dwarf/sections.h"

/*
 * Makes `sections`, a view of those that hold `skeleton`, hold only a copy of it that names `path`
 * as its file. Returns the memory of that, to be freed after them; or NULL.
 */
uint8_t *skeleton_redirect(Dwarf_Die *skeleton, const char *path, struct debug_sections *sections);
