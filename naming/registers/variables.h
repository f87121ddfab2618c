/* The variables that a register or a frame address stands for, as typed pointers. */
#pragma once

#include "naming/registers/value.h"

/* Adds what the debug information says of a register, by its DWARF number, at any of `pcs`. */
void variables_in_register(const struct routine *routine, int number, const uint64_t *pcs,
                           size_t count, struct value *value);
/* Adds the stack variable or the global that the value's number is an address in. */
void variables_at_address(const struct routine *routine, uint64_t pc, struct value *value);
/* Adds the variables whose address is kept in the slot that `address` points to. */
void variables_behind_slot(const struct routine *routine, uint64_t pc, const struct value *address,
                           struct value *value);
/* Adds the global of another binary, whose address the code at `pc` has just fetched. */
void variables_imported(const struct routine *routine, uint64_t pc, const char *symbol,
                        struct value *value);
/* Adds what a function is declared to return. */
void variables_returned(const struct routine *routine, struct value *value);
