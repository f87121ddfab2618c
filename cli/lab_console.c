#include "cli/lab_console.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"

static void clear_step(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

static void show_step(void *context, const char *step, bool is_passing)
{
    (void)context;
    clear_step();
    if (is_passing && isatty(STDERR_FILENO))
        fprintf(stderr, "%s...", step);
    else
        console_note("%s", step);
}

struct lab_observer lab_console(void)
{
    return (struct lab_observer){.tell = show_step};
}

int lab_console_close(struct lab *lab, const struct error *failure)
{
    struct buffer output = {0};
    clear_step();
    lab_close(lab, &output);
    if (failure)
        console_fail("%s%s", failure->message, output.size ? "; its output ends:" : "");
    char *rest = output.bytes;
    for (const char *line; rest && (line = text_next_line(&rest));)
        console_note("| %s", line);
    buffer_free(&output);
    return failure ? EXIT_TROUBLE : EXIT_DONE;
}

void lab_console_note_input(void)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode))
        console_note("a pipe cannot be read twice, so the program gets no input; give it a file "
                     "with < if it needs any");
}
