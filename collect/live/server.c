/* The recorder's end of a feed. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "collect/live/output_tail.h"
#include "collect/live/protocol.h"
#include "collect/live/slicer.h"

enum {
    /* They wait in memory, as while the reader is stopped. */
    MOST_UNREAD_STRETCHES = 4,
    /* A program's events end a little before it can be waited for. */
    EXIT_MS = 5000,
};

struct feed_server {
    int socket;
    const struct feed_settings *settings;
    struct recorder *recorder;
    struct slicer slicer;
    struct output_tail tail;
    unsigned unread_windows, unread_stretches;
    size_t stretch_start; /* the first slice that has been in no stretch */
    bool is_stopped;
};

static void hear_reader(struct feed_server *server, bool until_stopped)
{
    while (!server->is_stopped) {
        uint8_t word;
        ssize_t size = recv(server->socket, &word, 1, until_stopped ? 0 : MSG_DONTWAIT);
        if (size < 0 && (errno == EAGAIN || errno == EINTR) && !until_stopped)
            return;
        if (size <= 0)
            server->is_stopped = true;
        else if (word == WORD_WINDOW_DONE)
            server->unread_windows--;
        else if (word == WORD_STRETCH_DONE)
            server->unread_stretches--;
        else
            mapped_binaries_keep(&server->recorder->watch.binaries);
    }
}

static bool send_slices(struct feed_server *server, enum feed_event_kind kind, size_t first,
                        struct error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct feed_event event = {.kind = kind,
                               .file = slicer_make_file(&server->slicer, first, error),
                               .end_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec};
    if (event.file < 0)
        return false;
    feed_event_send(server->socket, &event);
    close(event.file);
    ++*(kind == FEED_WINDOW ? &server->unread_windows : &server->unread_stretches);
    return true;
}

/* One is due when it is as long as the window, or when its first slice is about to leave that. */
static bool send_stretch(struct feed_server *server, size_t first, bool is_last,
                         struct error *error)
{
    const struct feed_settings *settings = server->settings;
    const struct slice_window *window = &server->slicer.window;
    size_t start = server->stretch_start;
    uint64_t length = window_usage(window, start).wall_ns;
    if (!is_last && start >= first && length + settings->interval_ns / 2 < settings->window_ns)
        return true;
    server->stretch_start = window->slices.count;
    return !settings->wants_stretches ||
           (server->unread_stretches >= MOST_UNREAD_STRETCHES && !is_last) ||
           send_slices(server, FEED_STRETCH, start, error);
}

static bool cut(struct feed_server *server, bool is_last, struct error *error)
{
    const struct feed_settings *settings = server->settings;
    struct slice_window *window = &server->slicer.window;
    if (!slicer_cut(&server->slicer, error))
        return false;
    size_t first = window_first_within(window, settings->window_ns, settings->window_bytes);
    if ((settings->wants_windows && (is_last || !server->unread_windows) &&
         !send_slices(server, FEED_WINDOW, first, error)) ||
        !send_stretch(server, first, is_last, error))
        return false;
    for (; first; first--, server->stretch_start--)
        if (!window_drop_first(window))
            return FAIL_MEMORY(error);
    return is_last || slicer_tidy(&server->slicer, error);
}

static bool after_round(void *context, struct error *error)
{
    struct feed_server *server = context;
    struct recorder *recorder = server->recorder;
    const struct feed_settings *settings = server->settings;
    uint64_t *next_cut = &recorder->after_round.due;
    hear_reader(server, false);
    if (server->is_stopped)
        recorder->end = END_OF_DURATION;
    if (!*next_cut)
        *next_cut = recorder->started + settings->first_interval_ns;
    uint64_t now = monotonic_now();
    /* The last cut would repeat this one. */
    double left = recorder->request->duration * 1e9 - (double)(now - recorder->started);
    bool ends_now = recorder->request->duration > 0 && left < (double)settings->interval_ns / 4;
    if (now < *next_cut || server->is_stopped)
        return true;
    *next_cut += settings->interval_ns;
    if (*next_cut < now + settings->interval_ns / 2)
        *next_cut = now + settings->interval_ns;
    return ends_now || cut(server, false, error);
}

static void send_summary(const struct feed_server *server, struct feed_event event,
                         const struct error *failure)
{
    struct record_summary summary = {.passed_over = ""};
    if (server->recorder)
        summary = recorder_summary(server->recorder);
    event.end = failure ? END_BY_ERROR : summary.end;
    event.program_runs = summary.program_runs;
    event.status = summary.status;
    snprintf(event.source, sizeof event.source, "%s", summary.source ? summary.source : "");
    snprintf(event.text, sizeof event.text, "%s", failure ? failure->message : summary.passed_over);
    feed_event_send(server->socket, &event);
}

static bool run(struct feed_server *server, struct error *error)
{
    struct recorder *recorder = server->recorder;
    bool is_apart = server->settings->takes_terminal;
    if ((is_apart && !output_tail_open(&server->tail, error)) ||
        !recorder_prepare(recorder, error) ||
        (is_apart && !output_tail_start(&server->tail, error)) ||
        !slicer_init(&server->slicer, recorder, server->settings->window_bytes, error))
        return false;
    send_summary(server, (struct feed_event){.kind = FEED_STARTED, .file = -1}, NULL);
    recorder->after_round = (struct round_hook){.run = after_round, .context = server};
    bool ok = recorder_sample(recorder, error);
    events_enable(&recorder->events, false);
    return ok && (!recorder->started || cut(server, true, error));
}

static void end_program(struct feed_server *server)
{
    struct program *program = &server->recorder->program;
    /* It was never released. */
    if (program->channel >= 0)
        return;
    if (server->recorder->end != END_BY_SIGNAL && !program->asked_to_end)
        program_terminate(program);
    program_wait(program, -1);
    /* No terminal will do this for what a shell has left behind. */
    if (server->tail.is_read && program->asked_to_end)
        kill(0, SIGTERM);
}

static void send_output(struct feed_server *server)
{
    struct output_tail *tail = &server->tail;
    struct error ignored;
    output_tail_finish(tail);
    struct feed_event event = {.kind = FEED_CLOSED,
                               .file = tail->text.size ? memory_file_create(&ignored) : -1,
                               .is_clipped = tail->dropped_bytes};
    if (event.file >= 0)
        file_write_all(event.file, "", tail->text.bytes, tail->text.size, &ignored);
    send_summary(server, event, NULL);
    buffer_free(&tail->text);
}

void feed_serve(int socket, const struct record_request *request, const struct system *system,
                const struct feed_settings *settings)
{
    struct record_request live = *request;
    live.output = NULL;
    live.is_live = true;
    struct warnings warnings = WARNINGS_EMPTY;
    struct feed_server server = {.socket = socket,
                                 .settings = settings,
                                 .recorder = recorder_create(&live, system, &warnings)};
    struct error error;
    bool ok = server.recorder ? run(&server, &error) : FAIL_MEMORY(&error);
    slicer_free(&server.slicer);
    if (ok && server.recorder->end == END_OF_DURATION)
        program_terminate(&server.recorder->program);
    if (ok && server.recorder->end == END_OF_TARGET && request_records_program(request))
        program_wait(&server.recorder->program, EXIT_MS);
    send_summary(&server, (struct feed_event){.kind = FEED_ENDED, .file = -1}, ok ? NULL : &error);
    if (server.recorder) {
        /* The last window may yet be saved, and it needs the binaries that are held here. */
        hear_reader(&server, true);
        end_program(&server);
    }
    send_output(&server);
    recorder_destroy(server.recorder);
    warnings_free(&warnings);
}
