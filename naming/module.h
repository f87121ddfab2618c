/* What the namer has learnt about one binary. Addresses are the ELF file's own. */
#pragma once

#include "naming/dwarf_types.h"
#include "symbols/binary/binary.h"

struct routine_entry {
    uint64_t start;
    struct routine *routine;
};

typedef SPAN(struct binary *) binary_span;

struct module {
    struct name_store *store;
    struct binary *binary;
    struct namer *namer; /* the last to ask for it; NULL once that has gone */
    uint32_t first_pid;  /* where that first met it */
    uint64_t first_time;
    binary_span neighbours;  /* see neighbours.h */
    struct debug_info *info; /* NULL without DWARF */
    struct dwarf_types types;
    const char *lack_of_dwarf; /* see lack.c */
    bool is_library;
    struct table globals;
    struct table routines;   /* see registers/routine.h */
    struct linkage *linkage; /* see registers/linkage.h */
};

struct global {
    const char *name;
    const struct declaration *declared; /* NULL without DWARF, as is the type */
    struct type *type;
    uint64_t start, size;
    uint64_t piece_offset; /* where `start` lies in the type, if the compiler split it up */
};

struct module *module_create(struct name_store *store, struct binary *binary);
void module_destroy(struct module *module);

/* The variable around `address`, or NULL. The unit of the code at `near_pc` is searched first. */
const struct global *module_global(struct module *module, uint64_t address, uint64_t near_pc);
const char *module_function_name(struct module *module, Dwarf_Die *function);
/* Sets `frames` where the DWARF describes `pc`. */
void module_frames(struct module *module, uint64_t pc, struct code_name *name);
