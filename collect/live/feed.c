/* The reader's end of a feed. */
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/live/protocol.h"

bool feed_open(struct feed *feed, const struct record_request *request, const struct system *system,
               const struct feed_settings *settings, struct error *error)
{
    int ends[2];
    *feed =
        (struct feed){.socket = -1, .recorder = PROGRAM_NONE, .is_apart = settings->takes_terminal};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL_ERRNO(error, "cannot start the recorder");
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        feed_serve(ends[1], request, system, settings);
        _exit(0);
    }
    bool ok = pid > 0 || FAIL_ERRNO(error, "cannot start the recorder");
    close(ends[1]);
    feed->socket = ends[0];
    feed->recorder.pid = ok ? pid : 0;
    return ok;
}

void feed_close(struct feed *feed)
{
    if (feed->socket >= 0)
        close(feed->socket);
    if (feed->recorder.pid)
        waitpid(feed->recorder.pid, NULL, 0);
    feed->recorder.pid = 0;
    program_free(&feed->recorder);
}

bool feed_pass_signals(struct feed *feed, struct error *error)
{
    feed->recorder.is_apart = feed->is_apart;
    return feed->recorder.signals >= 0 || program_catch_signals(&feed->recorder, error);
}

bool feed_next(struct feed *feed, struct feed_event *event, struct error *error)
{
    struct pollfd waited[] = {{.fd = feed->socket, .events = POLLIN},
                              {.fd = feed->recorder.signals, .events = POLLIN}};
    while (!waited[0].revents)
        if (poll(waited, COUNT_OF(waited), -1) > 0 && waited[1].revents)
            program_handle_signals(&feed->recorder);
    return feed_event_receive(feed->socket, event) ||
           FAIL(error, ERROR_SYSTEM, "the recording process was killed");
}

static void say(const struct feed *feed, enum feed_word word)
{
    send(feed->socket, &(uint8_t){(uint8_t)word}, 1, MSG_NOSIGNAL);
}

void feed_acknowledge(const struct feed *feed, const struct feed_event *event)
{
    say(feed, event->kind == FEED_WINDOW ? WORD_WINDOW_DONE : WORD_STRETCH_DONE);
}

void feed_keep_binaries(const struct feed *feed)
{
    say(feed, WORD_KEEP_BINARIES);
}

void feed_stop(const struct feed *feed)
{
    shutdown(feed->socket, SHUT_WR);
}
