/*
 * Finds entries in one binary's DWARF. A unit is read when a question leads into it; the others
 * are searched, each at most once, only for a variable or a type that it does not define.
 */
#pragma once

#include "naming/die.h"

struct debug_data;
struct debug_info;

/* A variable with a fixed address, or one piece of it where the compiler split it up. */
struct static_variable {
    uint64_t address;
    uint64_t piece_offset, piece_size; /* both 0 for a whole one */
    Dwarf_Die die;
};

typedef SPAN(struct static_variable) variable_span;

struct definition_key {
    uint64_t scope, whole; /* hashes of qualified names; equal if it has no name */
};

/* NULL without DWARF. */
struct debug_info *debug_info_create(struct name_store *store, struct debug_data *data);
void debug_info_destroy(struct debug_info *info);

/* Each unit in turn, for an index that counts from 0. */
bool debug_unit(struct debug_info *info, size_t index, Dwarf_Die *unit);
bool debug_unit_at(struct debug_info *info, uint64_t pc, Dwarf_Die *unit);
/* A unit is given as its skeleton if the file with its entries was not found. */
bool debug_is_skeleton(Dwarf_Die *unit);
/* The first such file among the units that were read, or NULL. */
const char *debug_missing_file(const struct debug_info *info);
/* False for a unit that has functions and lines only. */
bool debug_has_types(struct debug_info *info, Dwarf_Die *unit);
/* As die_reference, but also into the type units of split DWARF. */
bool debug_reference(struct debug_info *info, Dwarf_Die *die, unsigned attribute,
                     Dwarf_Die *target);
/* The function that was not inlined. */
bool debug_function_at(struct debug_info *info, uint64_t pc, Dwarf_Die *function);
/* The variable of the symbol `name` at `address`. The unit of `near_pc` is tried first. */
bool debug_variable_at(struct debug_info *info, uint64_t address, const char *name,
                       uint64_t near_pc, struct static_variable *variable);
/* The declaration of another binary's variable, in the unit of `pc` or one searched before. */
bool debug_declaration(struct debug_info *info, const char *name, uint64_t pc, Dwarf_Die *die);
/* The definition of a variable that other binaries can see. Searches all units. */
bool debug_exported_variable(struct debug_info *info, const char *symbol, Dwarf_Die *die);
/* By address. Searches all units. */
variable_span debug_all_variables(struct debug_info *info);
/* What a declared struct, class or union is known by, in any binary. */
struct definition_key debug_definition_key(struct debug_info *info, Dwarf_Die *declaration);
bool debug_definition(struct debug_info *info, struct definition_key key, Dwarf_Die *definition);
/* Of a variable that lies in one piece. */
bool debug_fixed_address(Dwarf_Die *variable, uint64_t *address);

/* The namespace, record or function that an entry lies in. */
bool debug_enclosing_scope(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *scope);
/* With its namespaces and classes, and for a function also the functions around it; or NULL. */
const char *debug_qualified_name(struct debug_info *info, Dwarf_Die *die);
/* The name of the first typedef for this record in its own unit, or NULL. */
const char *debug_typedef_name(struct debug_info *info, Dwarf_Die *record);
