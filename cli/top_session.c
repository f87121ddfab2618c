#include "cli/top_session.h"

#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/report_output.h"
#include "tui/viewer.h"

struct top_session {
    struct live_source source; /* first, so that the viewer's calls lead here */
    const struct top_options *options;
    const struct record_request *request;
    struct report_settings settings;
    struct feed feed;
    char held_files[32];
    struct series series;
    struct warnings told;

    bool wants_windows, is_closed;
    bool program_runs;
    int program_status;
    bool has_failed;
    struct error failure;
    char ending[sizeof(struct error) + 64];
    struct buffer program_output;
    bool is_output_clipped;
};

static void fail(struct top_session *session, const struct error *error)
{
    if (!session->has_failed)
        session->failure = *error;
    session->has_failed = true;
    snprintf(session->ending, sizeof session->ending, "Stopped: %s.", session->failure.message);
    session->source.ending = session->ending;
}

static void see_end(struct top_session *session, const struct feed_event *event)
{
    session->program_runs = event->program_runs;
    if (event->end == END_BY_ERROR) {
        struct error error;
        error_set(&error, ERROR_SYSTEM, "%s", event->text);
        fail(session, &error);
    }
    if (session->has_failed)
        return;
    if (event->end != END_OF_TARGET)
        snprintf(session->ending, sizeof session->ending, "The sampling has ended.");
    else if (session->request->program && !event->program_runs)
        snprintf(session->ending, sizeof session->ending, "%s has exited with status %d.",
                 session->request->program[0], event->status);
    else
        snprintf(session->ending, sizeof session->ending, "The target has exited.");
    session->source.ending = session->ending;
}

static void see_close(struct top_session *session, const struct feed_event *event)
{
    struct error ignored;
    session->is_closed = true;
    session->program_status = event->status;
    session->is_output_clipped = event->is_clipped;
    if (event->file >= 0)
        file_slurp(descriptor_path_of(event->file).text, SIZE_MAX, &session->program_output,
                   &ignored);
}

static bool analyse(struct top_session *session, const struct feed_event *event,
                    const struct auxc2c_analyze_options *options, struct installment *installment)
{
    struct error error;
    bool ok = series_analyse(&session->series, event->file, options, installment, &error);
    if (!ok)
        fail(session, &error);
    feed_acknowledge(&session->feed, event);
    return ok;
}

static void tell_new_warnings(struct top_session *session, const struct analysis *analysis)
{
    VEC_EACH (warning, &analysis->warnings) {
        size_t before = session->told.list.count;
        warnings_add(&session->told, "%s", *warning);
        if (session->told.list.count > before)
            console_warn(*warning);
    }
}

static void write_profile(struct top_session *session, const struct feed_event *event,
                          const struct auxc2c_analyze_options *options)
{
    struct installment installment;
    struct error error;
    if (!analyse(session, event, options, &installment))
        return;
    const struct analysis *analysis = analysis_of(installment.analysis);
    if (!session->feed.is_apart)
        tell_new_warnings(session, analysis);
    if (!profile_folder_add(&session->options->profiles, analysis, event->end_ns, &error))
        fail(session, &error);
    installment_free(&installment);
}

/* Deals with the next event. True if that was a window, which is then the caller's. */
static bool take_event(struct top_session *session, const struct auxc2c_analyze_options *options,
                       struct feed_event *event, struct installment *installment)
{
    struct error error;
    if (!feed_next(&session->feed, event, &error)) {
        fail(session, &error);
        session->is_closed = true;
        return false;
    }
    if (event->kind == FEED_WINDOW && session->wants_windows && !session->has_failed)
        return analyse(session, event, options, installment);
    if (event->kind == FEED_STRETCH && !session->has_failed) {
        write_profile(session, event, options);
        return false;
    }
    if (event->kind == FEED_STARTED)
        tell_of_source(&session->options->record, event->source, event->text);
    else if (event->kind == FEED_ENDED)
        see_end(session, event);
    else if (event->kind == FEED_CLOSED)
        see_close(session, event);
    if (event->file >= 0)
        close(event->file);
    return false;
}

static bool receive(struct live_source *source, const struct auxc2c_analyze_options *options,
                    struct installment *installment)
{
    struct feed_event event;
    return take_event((struct top_session *)source, options, &event, installment);
}

static bool copy_file(int from, const struct output_file *to, struct error *error)
{
    ssize_t copied;
    for (off_t offset = 0; (copied = sendfile(to->fd, from, &offset, 1 << 30)) > 0;)
        continue;
    return copied == 0 || FAIL_ERRNO(error, "%s: cannot write", to->path);
}

static bool save(struct live_source *source, const struct installment *installment,
                 const char *path, struct error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || lstat(path, &status) == 0)
        return FAIL(error, ERROR_USAGE, "%s is there already; choose another name", path);
    struct output_file file;
    bool ok = output_file_open(&file, path, OUTPUT_PRIVATE, error) &&
              copy_file(installment->file, &file, error) && output_file_publish(&file, error);
    output_file_close(&file);
    if (ok)
        feed_keep_binaries(&((struct top_session *)source)->feed);
    return ok;
}

/* Returns the signal that ended the viewer, or 0. */
static int browse(struct top_session *session)
{
    struct live_source *source = &session->source;
    /* So that a target which cannot be sampled is told of as by any other command. */
    while (!receive(source, &session->settings.analyze, &source->first))
        if (source->ending)
            return 0;
    struct viewer_request request = {
        .options = session->settings.analyze, .view = session->settings.view, .live = source};
    struct auxc2c_analysis *none;
    struct error error;
    if (!viewer_run(&request, &none, &error) && !request.ending_signal)
        fail(session, &error);
    installment_free(&source->first);
    return request.ending_signal;
}

static int print_window(const struct top_session *session, const struct view *view, uint64_t end_ns)
{
    const struct report_options *options = &session->options->report;
    if (options->json)
        return output_json_line(view, end_ns);
    char time[16] = "";
    struct tm date;
    strftime(time, sizeof time, "%T", localtime_r(&(time_t){(time_t)(end_ns / 1000000000)}, &date));
    printf("== %s, the last %.1f s\n", time, view->analysis->account.wall);
    return output_text(view, options->stdio ? TEXT_WITH_TABLES : TEXT_BRIEF);
}

static int print_windows(struct top_session *session)
{
    struct view view = session->settings.view;
    int status = EXIT_DONE;
    while (status == EXIT_DONE && !ferror(stdout) && !session->source.ending) {
        struct feed_event event;
        struct installment installment;
        if (!take_event(session, &session->settings.analyze, &event, &installment))
            continue;
        view.analysis = analysis_of(installment.analysis);
        tell_new_warnings(session, view.analysis);
        status = print_window(session, &view, event.end_ns);
        installment_free(&installment);
    }
    return status;
}

static void pass_signals(struct top_session *session)
{
    struct error error;
    if (!feed_pass_signals(&session->feed, &error))
        fail(session, &error);
}

static void show_program_output(struct top_session *session)
{
    struct buffer line = {0};
    if (session->is_output_clipped)
        console_note("the end of what %s printed:", session->request->program[0]);
    for (char *rest = session->program_output.bytes; rest && *rest;) {
        buffer_truncate(&line, 0);
        for (char *fields = strsep(&rest, "\n"); fields;) {
            text_append_printable(&line, strsep(&fields, "\t"), false);
            buffer_puts(&line, fields ? "\t" : "\n");
        }
        fputs(buffer_text(&line), stderr);
    }
    buffer_free(&line);
}

static void wind_down(struct top_session *session)
{
    const int patience_ms = 2000;
    session->wants_windows = false;
    pass_signals(session);
    feed_stop(&session->feed);
    while (!session->is_closed) {
        struct pollfd news = {.fd = session->feed.socket, .events = POLLIN};
        if (session->program_runs && poll(&news, 1, patience_ms) == 0)
            console_note("waiting for %s to exit", session->request->program[0]);
        receive(&session->source, &session->settings.analyze, NULL);
    }
    show_program_output(session);
}

int top_session_run(const struct top_options *options, const struct record_request *request,
                    const struct feed_settings *feeding, const struct report_settings *settings)
{
    const struct input_options *input = &options->report.input;
    struct top_session session = {
        .source = {.receive = receive, .save = save},
        .options = options,
        .request = request,
        .settings = *settings,
        .series.options = {.name = "live",
                           .paths = {.symfs = input->symfs,
                                     .vmlinux = input->vmlinux,
                                     .kallsyms = input->kallsyms,
                                     .build_id_cache = input->build_id_cache,
                                     .held = session.held_files}},
        .told = WARNINGS_EMPTY,
        .wants_windows = true,
    };
    int status = EXIT_DONE, ending_signal = 0;
    const struct system *system = options->record.system ? options->record.system : &real_system;
    if (feed_open(&session.feed, request, system, feeding, &session.failure)) {
        session.source.fd = session.feed.socket;
        snprintf(session.held_files, sizeof session.held_files, "/proc/%d/fd",
                 session.feed.recorder.pid);
        if (feeding->takes_terminal) {
            ending_signal = browse(&session);
        } else {
            pass_signals(&session);
            status = print_windows(&session);
        }
        wind_down(&session);
    } else {
        session.has_failed = true;
    }
    feed_close(&session.feed);
    series_free(&session.series);
    warnings_free(&session.told);
    buffer_free(&session.program_output);
    if (session.has_failed)
        status = console_fail("%s", session.failure.message);
    if (ending_signal)
        raise(ending_signal);
    return session.program_status ? session.program_status : status;
}
