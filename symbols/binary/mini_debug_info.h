/* MiniDebugInfo: an ELF file of symbols that a stripped binary keeps, packed by xz, in a section.
 */
#pragma once

#include "symbols/binary/elf_file.h"

/* For the caller to close; or NULL. */
struct elf_file *mini_debug_info_open(const struct elf_file *file);
