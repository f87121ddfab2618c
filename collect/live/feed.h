/*
 * A recorder in a process of its own, which hands over its last seconds as whole recordings, in
 * memory. So it keeps up with the kernel while its reader analyses, is stopped or runs an editor,
 * and it ends when the reader does, in whatever way.
 */
#pragma once

#include "collect/recorder.h"
#include "collect/target/program.h"

struct feed_settings {
    uint64_t first_interval_ns, interval_ns, window_ns;
    uint64_t window_bytes;
    bool wants_windows;   /* the sliding window, at each interval if the last has been dealt with */
    bool wants_stretches; /* windows that follow each other without overlap */
    bool takes_terminal;  /* the reader does, so a launched program is kept off it */
};

enum feed_event_kind {
    FEED_STARTED,
    FEED_WINDOW,
    FEED_STRETCH,
    FEED_ENDED,
    FEED_CLOSED,
};

struct feed_event {
    enum feed_event_kind kind;
    int file;        /* for the reader to close: a recording, the program's last output, or -1 */
    uint64_t end_ns; /* of a recording, since 1970 */
    bool is_clipped; /* the start of that output is missing */
    /* The rest is that of struct record_summary, at the start and the two ends. */
    enum recording_end end;
    bool program_runs;
    int status;
    char source[16];
    char text[sizeof(struct error)]; /* the sources passed over; with END_BY_ERROR, the error */
};

struct feed {
    int socket; /* readable when there is an event */
    struct program recorder;
    bool is_apart; /* from our terminal */
};

/* `request->output` is not used. The feed must be closed whatever the result. */
bool feed_open(struct feed *feed, const struct record_request *request, const struct system *system,
               const struct feed_settings *settings, struct error *error);
void feed_close(struct feed *feed);

/* From now on signals wait for feed_next, which passes them on to the recorder. */
bool feed_pass_signals(struct feed *feed, struct error *error);
/* Waits for the next event. It fails only if the recorder has died. */
bool feed_next(struct feed *feed, struct feed_event *event, struct error *error);
/* Call when a window or stretch has been dealt with; only so many are ever on their way. */
void feed_acknowledge(const struct feed *feed, const struct feed_event *event);
/* Has the binaries kept in the build-id cache, as they are at the end of a recording. */
void feed_keep_binaries(const struct feed *feed);
/* Ends the sampling and a launched program. The last events follow, up to FEED_CLOSED. */
void feed_stop(const struct feed *feed);
