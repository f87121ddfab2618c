/* The `srccode` field: the line of source that an address stands on. */
#pragma once

#include "base/table.h"
#include "report/profile/sources.h"

struct script;

struct source_code {
    struct source_texts texts;
    struct table last_shown; /* by thread */
};

/*
 * Printable but for its tabs, until the next call. NULL if the line cannot be read, or has changed
 * since the build.
 */
const char *source_code_at(struct script *script, const struct sample *sample, uint64_t address);
/* Prints it, unless it is the one that was last printed for the sample's thread. */
void print_source_code(struct script *script, const struct sample *sample, uint64_t address);

void source_code_init(struct source_code *code);
void source_code_free(struct source_code *code);
