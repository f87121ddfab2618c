/* Where a report goes: the terminal, a pipe or a file. Each function returns an exit status. */
#pragma once

#include "c2c/compare/digest.h"
#include "report/profile/text.h"

/* Whether stdout is a terminal on which a full-screen program can run. */
bool output_is_interactive(void);

int output_text(const struct view *view, enum text_extent extent);
int output_profile(const struct profile_scope *scope, const struct view *view,
                   const char *annotated);
int output_json(const struct view *view);
int output_json_line(const struct view *view, uint64_t end_ns);
int output_merged(const struct digest *merged, bool as_json, size_t top);
int output_html(const struct view *view, const char *path);
/* `end_ns` is when the recording ended, since 1970. */
int output_pprof(const struct analysis *analysis, uint64_t end_ns, const char *path);

typedef bool file_filler(FILE *out, const void *context, struct error *error);
/* Writes the file as base/output_file.h has it, and says so. */
int output_to_file(const char *path, file_filler *fill, const void *context);
