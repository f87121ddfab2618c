#include "cli/console.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/command.h"

enum {
    QUIET_MS = 400,
    REDRAW_MS = 100,
};

/* One line whatever the text holds, so that a name from a recording cannot forge a message. */
static void say(const char *label, const char *text)
{
    struct buffer line = {0};
    text_append_printable(&line, text, false);
    fprintf(stderr, "auxc2c: %s%s\n", label, line.failed ? "out of memory" : buffer_text(&line));
    buffer_free(&line);
}

__attribute__((format(printf, 1, 0))) static void say_formatted(const char *format,
                                                                va_list arguments)
{
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    say("", text);
}

int console_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_formatted(format, arguments);
    va_end(arguments);
    return EXIT_TROUBLE;
}

void console_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_formatted(format, arguments);
    va_end(arguments);
}

void console_warn(const char *warning)
{
    say("warning: ", warning);
}

void console_warn_all(const struct warnings *warnings)
{
    VEC_EACH (warning, &warnings->list)
        console_warn(*warning);
}

int progress_line_update(void *context, const char *stage, uint64_t done, uint64_t total)
{
    struct progress_line *line = context;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    if (!line->started_ms)
        line->started_ms = now_ms;
    if (now_ms - line->started_ms < QUIET_MS || now_ms - line->drawn_ms < REDRAW_MS ||
        !isatty(STDERR_FILENO))
        return 0;
    line->drawn_ms = now_ms;
    if (total)
        fprintf(stderr, "\r%s: %.0f%%\033[K", stage, 100.0 * (double)done / (double)total);
    else
        fprintf(stderr, "\r%s...\033[K", stage);
    return 0;
}

void progress_line_clear(struct progress_line *line)
{
    if (line->drawn_ms)
        fputs("\r\033[K", stderr);
    line->drawn_ms = 0;
}
