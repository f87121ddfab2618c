/* A snapshot folder, as Arm's debuggers write it: trace buffers, memory dumps and .ini files. */
#pragma once

#include "synth/etm/trace.h"

/* Sets the trace's `snapshot`, units and fragments. What cannot be used is left with a warning. */
bool etm_snapshot_open(struct etm_trace *trace, const char *folder, struct error *error);
/* Accepts NULL. */
void etm_snapshot_close(struct etm_snapshot *snapshot);

bool etm_snapshot_read(const struct etm_snapshot *snapshot, uint32_t file, uint64_t position,
                       void *bytes, size_t size, struct error *error);
/* Prefers a dump of those spaces, and then one of this core. Returns how many bytes it had. */
size_t etm_snapshot_read_code(const struct etm_snapshot *snapshot, uint32_t cpu, unsigned spaces,
                              uint64_t address, uint8_t *bytes, size_t size);
