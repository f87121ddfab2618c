#include "cli/report_output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "report/findings/text.h"
#include "report/html/html.h"
#include "report/json/json.h"
#include "report/page/terminal.h"

enum {
    USUAL_WIDTH = 80,
    LEAST_WIDTH = 40,
    WIDEST = 160,
};

bool output_is_interactive(void)
{
    const char *name = getenv("TERM");
    return isatty(STDOUT_FILENO) && name && *name && strcmp(name, "dumb") != 0;
}

/* A reader that has seen enough, such as head, is no failure; a full disk is. */
static int finish(FILE *out, const char *name, bool written, const struct error *error)
{
    if (fflush(out) != 0 || ferror(out))
        return errno == EPIPE ? EXIT_DONE
                              : console_fail("cannot write %s: %s", name, strerror(errno));
    return written ? EXIT_DONE : console_fail("%s", error->message);
}

static unsigned text_width(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col)
        return USUAL_WIDTH;
    return (unsigned)min_u64(max_u64(size.ws_col, LEAST_WIDTH), WIDEST);
}

int output_text(const struct view *view, bool only_statistics)
{
    struct error error;
    struct text_format format = {.width = text_width(),
                                 .ascii = !terminal_takes_utf8(),
                                 .colour = output_is_interactive() && terminal_allows_colour(),
                                 .only_statistics = only_statistics};
    return finish(stdout, "the report", report_text(stdout, view, &format, &error), &error);
}

int output_json(const struct view *view)
{
    struct error error;
    return finish(stdout, "the report", report_json(stdout, view->analysis, view->top, &error),
                  &error);
}

/* Whether `path` is a file that holds something other than markup. */
static bool is_precious(const char *path)
{
    char first = '<';
    int fd = file_open_regular(path);
    if (fd < 0)
        return false;
    bool has_bytes = read(fd, &first, 1) == 1;
    close(fd);
    return has_bytes && first != '<';
}

bool output_html_check(const char *path)
{
    if (text_ends_with(path, ".html") || text_ends_with(path, ".htm") ||
        text_starts_with(path, "/dev/") || strcmp(path, "-") == 0 || !is_precious(path))
        return true;
    console_fail("--html would overwrite %s, which is not a web page; name another file", path);
    return false;
}

static int write_html(const struct view *view, FILE *out, const char *path)
{
    struct error error;
    if (!out)
        return console_fail("cannot write %s: %s", path, strerror(errno));
    int status = finish(out, path, report_html(out, view, &error), &error);
    if (out != stdout && fclose(out) != 0 && status == EXIT_DONE && errno != EPIPE)
        return console_fail("cannot write %s: %s", path, strerror(errno));
    return status;
}

/* An earlier page stays until the new one is whole. */
static int replace_with_html(const struct view *view, const char *path)
{
    char *draft;
    if (asprintf(&draft, "%s.%ld.part", path, (long)getpid()) < 0)
        return console_fail("out of memory");
    FILE *out = fopen(draft, "wxe");
    bool created = out != NULL;
    int status = write_html(view, out, path);
    if (status == EXIT_DONE && rename(draft, path) != 0)
        status = console_fail("cannot write %s: %s", path, strerror(errno));
    if (status == EXIT_DONE)
        console_note("wrote %s", path);
    else if (created)
        unlink(draft);
    free(draft);
    return status;
}

int output_html(const struct view *view, const char *path)
{
    struct stat existing;
    if (strcmp(path, "-") == 0)
        return write_html(view, stdout, "the report");
    if (lstat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
        return write_html(view, fopen(path, "we"), path);
    return replace_with_html(view, path);
}
