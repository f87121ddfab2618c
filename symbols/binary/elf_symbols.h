/* The named and the nameless functions and variables of an ELF file. False without memory. */
#pragma once

#include "symbols/binary/elf_file.h"
#include "symbols/binary/symbol_table.h"

/* From .symtab and .dynsym, and "name@plt" for the entries of the procedure linkage table. */
bool elf_add_symbols(const struct elf_file *file, struct symbol_table *table);
/* One nameless entry for each function that .eh_frame describes. */
bool elf_add_frames(const struct elf_file *file, struct symbol_table *table);
/* The value of one symbol, even one that takes no room, such as the kernel's _text. */
bool elf_find_symbol(const struct elf_file *file, const char *name, uint64_t *value);
/* Whether .dynsym has this name, or one that contains it. Accepts NULL. */
bool elf_has_dynamic_symbol(Elf *elf, const char *text, bool is_whole_name);
