/* A snapshot folder, as Arm's debuggers write it: trace buffers, memory dumps and .ini files. */
#pragma once

#include "synth/etm/trace.h"

/* Sets the trace's `snapshot`, units and fragments. What cannot be used is left with a warning. */
bool etm_snapshot_open(struct etm_trace *trace, const char *folder, struct error *error);
/* Accepts NULL. */
void etm_snapshot_close(struct etm_snapshot *snapshot);

bool etm_snapshot_read(const struct etm_snapshot *snapshot, uint32_t file, uint64_t position,
                       void *bytes, size_t size, struct error *error);
/* From the dumps of this core, or else of another. Returns how many bytes one dump had. */
size_t etm_snapshot_read_code(const struct etm_snapshot *snapshot, uint32_t cpu, uint64_t address,
                              uint8_t *bytes, size_t size);
