/* A module's file is not linked: its sections have no addresses until the kernel loads it. */
#pragma once

#include "symbols/binary/elf_file.h"
#include "symbols/kernel/kept.h"
#include "symbols/kernel/patch_sites.h"

/*
 * Gives a file like a program's, with sections, symbols and DWARF at the addresses that `sections`
 * has for the module called `name`; or NULL. `open_sites` gets the places in its code that refer to
 * what lies outside it.
 */
struct elf_file *module_link(const struct elf_file *object, const char *name,
                             const kept_list *sections, patch_sites *open_sites);
