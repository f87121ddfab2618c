/* Why something has no name, and what would give it one: a sentence without its stop, or NULL. */
#pragma once

#include "naming/module.h"

const char *lack_of_code(struct module *module, uint64_t pc);
const char *lack_of_global(struct module *module, const struct global *global);
/* Of a type that is only declared. */
const char *lack_of_type(struct module *module, struct type *type);
