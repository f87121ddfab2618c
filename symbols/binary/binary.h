/*
 * One executable, library or kernel image. It is looked for on first use, and never taken from a
 * file whose build-id differs from the recorded one. Addresses here are the ELF file's own.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/machine.h"

/* These are thread-safe. */
const char *binary_path(const struct binary *binary); /* as recorded */
enum arch binary_arch(struct binary *binary);
/* The file's bytes from `address` to the end of its segment, or NULL. */
const uint8_t *binary_bytes(struct binary *binary, uint64_t address, size_t *size);
/* The separate debug file, or NULL. */
const struct elf_file *binary_debug_file(struct binary *binary);
/* From the binary, its debug file and its MiniDebugInfo. */
const struct symbol_table *binary_symbols(struct binary *binary);
/* The function or variable that covers `address`. */
bool binary_symbol(struct binary *binary, uint64_t address, struct symbol *symbol);
/* Whether the compiler or the linker made one of several functions with the code at `address`. */
bool binary_is_folded(struct binary *binary, uint64_t address);
/* The function around `address`, by its symbol or else its .eh_frame entry. */
bool binary_function_bounds(struct binary *binary, uint64_t address, uint64_t *start,
                            uint64_t *end);
struct unwind_table *binary_unwind_table(struct binary *binary); /* or NULL */
/* A libelf handle of the caller's own, to be ended with elf_end; or NULL. */
Elf *binary_begin_elf(struct binary *binary);

/* libdw's handles are for one thread at a time. Each is NULL where there is none. */
Elf *binary_elf(struct binary *binary);
/* Whether it exports or imports this symbol; or one with this in its name. */
bool binary_links(struct binary *binary, const char *symbol);
bool binary_links_part(struct binary *binary, const char *text);
/* Whether the program itself may write there. */
bool binary_may_hold_variable(struct binary *binary, uint64_t address);
/* From the binary or its separate debug file. */
Dwarf *binary_dwarf(struct binary *binary);
/* That and what belongs to it; also there if the DWARF cannot be read. */
struct debug_data *binary_debug_data(struct binary *binary);
