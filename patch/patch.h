/* Turns findings' edits into a unified diff. It reads the user's sources and never writes them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "c2c/analysis.h"

struct patch;

/* `root` is the folder that the diff's paths start from. NULL is the current one. */
struct patch *patch_create(const char *root, struct error *error);
void patch_destroy(struct patch *patch);

/*
 * Adds those of the finding's edits that are safe in the source as it is now, and gives their
 * number. For the others, appends the reasons to `why`.
 */
size_t patch_add(struct patch *patch, const struct finding *finding, struct buffer *why);
/* Appends the diff of all that was added. False without memory. */
bool patch_write(struct patch *patch, struct buffer *diff);
/* Where a file of the debug information lies under the root; else the path as it is. Accepts NULL
 * for the patch. */
const char *patch_source_path(struct patch *patch, const char *recorded);
/* False unless it is text, and not too long. Accepts NULL for the patch. */
bool read_source(struct patch *patch, const char *path, struct buffer *text);
/* Forgets what was added, but not the files that were read. */
void patch_reset(struct patch *patch);
