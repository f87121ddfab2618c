/* What the other binaries of a process say of a module's types and variables. */
#pragma once

#include "naming/module.h"

/* The binaries that were found, in the order of loading. Includes the module's own. */
binary_span neighbours_of(struct module *module);
/* A C++ class that its own binary only declares, as clang does without its constructor. */
struct type *neighbours_define(struct type *record);
/* The module that describes a variable which it shares with `module` by dynamic linking. */
struct module *neighbours_describe(struct module *module, const char *symbol, Dwarf_Die *variable);
