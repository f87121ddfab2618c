/* Tells apart the variables that have one name. The result is the same in every run. */
#pragma once

#include "naming/module.h"

/*
 * `global`'s name, or if that is not unique: "work()::count", "rx.c:count", "libnet.so:count".
 * `die` is its entry in the module's own DWARF, or NULL.
 */
const char *distinct_name(struct module *module, const struct global *global, Dwarf_Die *die);
