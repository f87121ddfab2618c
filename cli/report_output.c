#include "cli/report_output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/output_file.h"
#include "cli/command.h"
#include "cli/console.h"
#include "report/findings/merged.h"
#include "report/html/html.h"
#include "report/json/json.h"
#include "report/json/merged.h"
#include "report/page/terminal.h"
#include "report/pprof/pprof.h"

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

static struct text_format format_for_stdout(enum text_extent extent)
{
    return (struct text_format){.width = text_width(),
                                .ascii = !terminal_takes_utf8(),
                                .colour = output_is_interactive() && terminal_allows_colour(),
                                .extent = extent};
}

int output_text(const struct view *view, enum text_extent extent)
{
    struct error error;
    struct text_format format = format_for_stdout(extent);
    return finish(stdout, "the report", report_text(stdout, view, &format, &error), &error);
}

int output_profile(const struct profile_scope *scope, const struct view *view,
                   const char *annotated)
{
    struct error error;
    struct text_format format = format_for_stdout(TEXT_BRIEF);
    return finish(stdout, "the profile",
                  report_profile(stdout, scope, view, annotated, &format, &error), &error);
}

int output_json(const struct view *view)
{
    struct error error;
    return finish(stdout, "the report", report_json(stdout, view, &error), &error);
}

int output_json_line(const struct view *view, uint64_t end_ns)
{
    struct error error;
    return finish(stdout, "the report",
                  report_json_line(stdout, view->analysis, end_ns, view->top, &error), &error);
}

int output_merged(const struct digest *merged, bool as_json, size_t top)
{
    struct error error;
    struct text_format format = format_for_stdout(TEXT_BRIEF);
    return finish(stdout, "the report",
                  as_json ? merged_json(stdout, merged, &error)
                          : merged_text(stdout, merged, top, &format, &error),
                  &error);
}

static int fill_file(const struct output_file *file, file_filler *fill, const void *context)
{
    struct error error;
    const char *name = strcmp(file->path, "-") == 0 ? "the report" : file->path;
    int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        return console_fail("cannot write %s: %s", name, strerror(errno));
    int status = finish(out, name, fill(out, context, &error), &error);
    if (fclose(out) != 0 && status == EXIT_DONE && errno != EPIPE)
        return console_fail("cannot write %s: %s", name, strerror(errno));
    return status;
}

int output_to_file(const char *path, file_filler *fill, const void *context)
{
    struct output_file file;
    struct error error;
    int status = output_file_open(&file, path, OUTPUT_ORDINARY, &error)
                     ? fill_file(&file, fill, context)
                     : console_fail("%s", error.message);
    if (status == EXIT_DONE && file.is_draft) {
        if (output_file_publish(&file, &error))
            console_note("wrote %s", path);
        else
            status = console_fail("%s", error.message);
    }
    output_file_close(&file);
    return status;
}

static bool write_html(FILE *out, const void *view, struct error *error)
{
    return report_html(out, view, error);
}

int output_html(const struct view *view, const char *path)
{
    return output_to_file(path, write_html, view);
}

struct dated_analysis {
    const struct analysis *analysis;
    uint64_t end_ns;
};

static bool write_pprof(FILE *out, const void *context, struct error *error)
{
    const struct dated_analysis *dated = context;
    return report_pprof(out, dated->analysis, dated->end_ns, error);
}

int output_pprof(const struct analysis *analysis, uint64_t end_ns, const char *path)
{
    return output_to_file(path, write_pprof, &(struct dated_analysis){analysis, end_ns});
}
