/* What the dynamic linker puts between code and its data or its callees. */
#pragma once

#include "naming/module.h"

/* What a slot of the global offset table will hold. */
struct link_target {
    uint64_t address; /* in the same binary, or 0 */
    const char *name; /* or NULL */
};

bool linkage_slot(struct module *module, uint64_t slot, struct link_target *target);
/* Where the call or jump at `pc` leads, past a stub of the procedure linkage table. */
bool linkage_branch_target(struct module *module, uint64_t pc, struct link_target *target);
/* The addresses that the binary exports under a name: one for each version. Returns how many. */
size_t linkage_exports(struct module *module, const char *name, uint64_t *addresses,
                       size_t capacity);
