/* Everything that goes to stderr. Text from recordings is made printable on the way. */
#pragma once

#include "base/progress.h"
#include "base/warnings.h"

/* Prints "auxc2c: MESSAGE" and returns EXIT_TROUBLE. */
int console_fail(const char *format, ...) PRINTF_LIKE(1);
void console_note(const char *format, ...) PRINTF_LIKE(1);
void console_warn(const char *warning);
void console_warn_all(const struct warnings *warnings);

/* A progress line, drawn only on a terminal and only once the work has taken a noticeable time. */
struct progress_line {
    uint64_t started_ms, drawn_ms;
};

/* An auxc2c_progress_fn whose context is a zeroed progress_line. */
int progress_line_update(void *context, const char *stage, uint64_t done, uint64_t total);
void progress_line_clear(struct progress_line *line);
