/* What the two ends of a feed say to each other. The reader's words are single bytes. */
#pragma once

#include "collect/live/feed.h"

enum feed_word {
    WORD_WINDOW_DONE,
    WORD_STRETCH_DONE,
    WORD_KEEP_BINARIES,
};

/* The recorder's end. Returns when the reader has stopped it, and the program has ended. */
void feed_serve(int socket, const struct record_request *request, const struct system *system,
                const struct feed_settings *settings);

/* These two pass `file` on. */
void feed_event_send(int socket, const struct feed_event *event);
bool feed_event_receive(int socket, struct feed_event *event);
