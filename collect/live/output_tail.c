#include "collect/live/output_tail.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    KEPT_BYTES = 32 << 10,
    PIPE_BYTES = 64 << 10,
};

bool output_tail_open(struct output_tail *tail, struct error *error)
{
    int ends[2], nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    *tail = (struct output_tail){.stop = eventfd(0, EFD_CLOEXEC)};
    if (nothing < 0 || tail->stop < 0 || pipe2(ends, O_CLOEXEC) != 0 || setsid() < 0)
        return FAIL_ERRNO(error, "cannot keep the program's output off the screen");
    tail->pipe = ends[0];
    fcntl(tail->pipe, F_SETFL, O_NONBLOCK);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(fd == STDIN_FILENO ? nothing : ends[1], fd);
    /* The writing end stays open, so the pipe never hangs up. */
    close(nothing);
    return true;
}

static void read_some(struct output_tail *tail)
{
    char block[PIPE_BYTES];
    struct buffer *text = &tail->text;
    ssize_t size = read(tail->pipe, block, sizeof block);
    buffer_append(text, block, size > 0 ? (size_t)size : 0);
    if (text->size <= KEPT_BYTES)
        return;
    const char *start = text->bytes + text->size - KEPT_BYTES;
    const char *line_end = memchr(start, '\n', KEPT_BYTES - 1);
    size_t dropped = (size_t)((line_end ? line_end + 1 : start) - text->bytes);
    memmove(text->bytes, text->bytes + dropped, text->size - dropped);
    buffer_truncate(text, text->size - dropped);
    tail->dropped_bytes += dropped;
}

static void *read_until_stopped(void *context)
{
    struct output_tail *tail = context;
    struct pollfd waited[] = {{.fd = tail->pipe, .events = POLLIN},
                              {.fd = tail->stop, .events = POLLIN}};
    while (!waited[1].revents) {
        poll(waited, COUNT_OF(waited), -1);
        read_some(tail);
    }
    return NULL;
}

bool output_tail_start(struct output_tail *tail, struct error *error)
{
    errno = pthread_create(&tail->reader, NULL, read_until_stopped, tail);
    tail->is_read = !errno;
    return tail->is_read || FAIL_ERRNO(error, "cannot start a thread");
}

void output_tail_finish(struct output_tail *tail)
{
    if (tail->is_read && eventfd_write(tail->stop, 1) == 0)
        pthread_join(tail->reader, NULL);
    tail->is_read = false;
}
