/*
 * Writes a perf.data file that perf reads. Add the events, then the records, then finish. The
 * header goes out before the first record, so a killed writer leaves its whole records readable.
 */
#pragma once

#include "perfdata/sample.h"

struct perf_writer;

struct perf_writer_options {
    int compression_level; /* zstd; 0 for none */
};

/*
 * The file gets mode 0600; a regular file already there is first renamed to PATH.old. "-" is
 * standard output, which gets perf's pipe form. Without a path, the file is in memory.
 */
struct perf_writer *perf_writer_create(const char *path, const struct perf_writer_options *options,
                                       struct error *error);
/* Closes the file, finished or not. Accepts NULL. */
void perf_writer_destroy(struct perf_writer *writer);

/* Uses `attr`, `name`, `ids` and `group_leader`. Attrs are written at the smallest size that fits.
 */
bool perf_writer_add_event(struct perf_writer *writer, const struct perf_event *event,
                           struct error *error);

/* Call between the events and the records: the reader of a pipe needs the features first. */
bool perf_writer_announce(struct perf_writer *writer, const struct perf_features *features,
                          struct error *error);

/* Whole records, as the kernel or perf_sample_encode made them. */
bool perf_writer_records(struct perf_writer *writer, const void *bytes, size_t size,
                         struct error *error);
/* Encodes one record, with the first event's id trailer. A mapping becomes MMAP2. */
bool perf_writer_sideband(struct perf_writer *writer, const struct sideband_record *record,
                          struct error *error);
/* A user-space record such as FINISHED_ROUND, ID_INDEX or AUXTRACE_INFO; pads the body. */
bool perf_writer_user_record(struct perf_writer *writer, enum record_type type, const void *body,
                             size_t size, struct error *error);
bool perf_writer_time_conversion(struct perf_writer *writer,
                                 const struct time_conversion *conversion, struct error *error);
/* An AUXTRACE record and `buffer->size` trace bytes; keeps the index that perf needs. */
bool perf_writer_aux(struct perf_writer *writer, const struct aux_buffer *buffer, const void *trace,
                     struct error *error);

/* A part of our own feature section; held in a temporary file until the end. Tags may repeat. */
bool perf_writer_add_part(struct perf_writer *writer, enum own_part_tag tag, uint32_t version,
                          const void *bytes, size_t size, struct error *error);
/*
 * Sections come last, so a killed writer or a full disk leaves none. A note goes among the records
 * at once, and stands in for them then. One that does not fit a record is left out.
 */
bool perf_writer_note_features(struct perf_writer *writer, const struct perf_features *features,
                               struct error *error);
bool perf_writer_note_part(struct perf_writer *writer, enum own_part_tag tag, uint32_t version,
                           const void *bytes, size_t size, struct error *error);
/*
 * The one part that can be changed in place, even on a full disk or after the finish.
 * A pipe gets it again instead.
 */
bool perf_writer_reserve_part(struct perf_writer *writer, enum own_part_tag tag, uint32_t version,
                              const void *bytes, size_t size, struct error *error);
bool perf_writer_amend_part(struct perf_writer *writer, const void *bytes, size_t size,
                            struct error *error);
/* For what follows, in a file that is compressed. */
void perf_writer_set_level(struct perf_writer *writer, int compression_level);
uint64_t perf_writer_size(const struct perf_writer *writer);
/* Writes the features and the final header. After a full disk it keeps what it can readable. */
bool perf_writer_finish(struct perf_writer *writer, const struct perf_features *features,
                        struct error *error);

/* For a file in memory: appends the records and parts so far to the buffers, and forgets them. */
bool perf_writer_take(struct perf_writer *writer, struct buffer *records, struct buffer *parts,
                      struct error *error);
/* The finished file's descriptor, for the caller to close. */
int perf_writer_give_file(struct perf_writer *writer);
