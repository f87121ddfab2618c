/* perf's pipe form, in which records stand for the header and the sections of a file. */
#pragma once

#include "perfdata/write/encode.h"

/* Appends the magic and the events. False if one has more ids than a record holds. */
bool stream_put_start(const struct file_summary *summary, struct buffer *out);
/* A section that does not fit a record is left out. */
void stream_put_features(const struct file_summary *summary, struct buffer *out);
void stream_put_build_ids(const struct file_summary *summary, struct buffer *out);
