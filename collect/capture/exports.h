/* Where a running process has the symbols that one of its binaries exports. */
#pragma once

#include "collect/system.h"
#include "perfdata/sideband.h"

struct exported_symbol {
    uint64_t address, size; /* 0 if there is none */
};

/* `record` maps the code of a 64-bit binary. `names` ends with NULL. True if it has them all. */
bool mapped_exports(const struct system *system, const struct sideband_record *record,
                    const char *const *names, struct exported_symbol *symbols);
