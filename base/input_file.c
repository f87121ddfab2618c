#include "base/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

enum {
    BLOCK_SIZE = 1 << 16,
};

/* Takes over `fd`. */
static bool lead_to(struct input_file *input, int fd, struct error *error)
{
    input->fd = fd;
    input->is_stream = true;
    input->path = strdup(descriptor_path_of(fd).text);
    return input->path || FAIL_MEMORY(error);
}

static bool copy_stream(const struct input_file *input, int from, struct input_kind kind,
                        const struct progress *progress, struct error *error)
{
    char block[BLOCK_SIZE];
    for (uint64_t total = 0;;) {
        ssize_t got = read(from, block, sizeof block);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got == 0 || FAIL_ERRNO(error, "%s: cannot read", input->name);
        if (!file_write_all(input->fd, "a temporary file (TMPDIR chooses its folder)", block,
                            (size_t)got, error))
            return false;
        bool was_short = total < BLOCK_SIZE;
        total += (uint64_t)got;
        /* The reader will say what is wrong with it. */
        if (was_short && total >= BLOCK_SIZE && kind.may_be && !kind.may_be(input->path))
            return true;
        if (total > kind.most_bytes)
            return FAIL(error, ERROR_LIMIT,
                        "%s: more than %" PRIu64 " MiB, too large for a pipe; is it the right one?",
                        input->name, kind.most_bytes >> 20);
        if (!progress_update(progress, "Receiving", total, 0, error))
            return false;
    }
}

/* Takes over `from`. */
static bool take_stream(struct input_file *input, int from, struct input_kind kind,
                        const struct progress *progress, struct error *error)
{
    struct stat status;
    if (fstat(from, &status) == 0 && S_ISREG(status.st_mode) && lseek(from, 0, SEEK_CUR) == 0 &&
        access(descriptor_path_of(from).text, R_OK) == 0)
        return lead_to(input, from, error);
    bool ok = !isatty(from) ||
              FAIL(error, ERROR_USAGE, "%s is a terminal; pipe a file in, or name it", input->name);
    int copy = ok ? temporary_file_create(error) : -1;
    ok =
        copy >= 0 && lead_to(input, copy, error) && copy_stream(input, from, kind, progress, error);
    close(from);
    return ok;
}

bool input_file_open(struct input_file *input, const char *path, struct input_kind kind,
                     const struct progress *progress, struct error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *input = (struct input_file){.name = is_stdin ? "standard input" : path};
    struct stat status;
    if (!is_stdin &&
        (stat(path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return (input->path = strdup(path)) || FAIL_MEMORY(error);
    int from = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return from < 0 ? FAIL_ERRNO(error, "%s: cannot open", input->name)
                    : take_stream(input, from, kind, progress, error);
}

void input_file_close(struct input_file *input)
{
    if (input->is_stream)
        close(input->fd);
    free(input->path);
    *input = (struct input_file){0};
}

bool input_file_read_text(const struct input_file *input, size_t most_bytes, struct buffer *text,
                          struct error *error)
{
    return file_slurp_as(input->path, input->name, most_bytes, text, error) &&
           (strlen(buffer_text(text)) == text->size ||
            FAIL(error, ERROR_INPUT, "%s: not UTF-8 text; if it is UTF-16, save it as UTF-8",
                 input->name));
}
