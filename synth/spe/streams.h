/*
 * AUX buffers as streams of records. Buffers that continue each other are joined into a run, so a
 * record may lie across two, and runs are cut between records into pieces that decode on their own.
 */
#pragma once

#include "decoder/spe/record.h"
#include "perfdata/file.h"

enum {
    SPE_WINDOW_SIZE = 64 * 1024,
    SPE_PIECE_SIZE = 512 * 1024,
};

struct spe_piece {
    size_t buffer;            /* the one that holds `start` */
    uint64_t start, end;      /* positions in the queue's own byte stream */
    uint64_t first_timestamp; /* no later than that of its first record; 0 if not known */
    uint64_t first_record;    /* how many the queue holds before it, once they are counted */
};

struct spe_streams {
    const struct perf_file *file;
    VEC(struct aux_buffer) buffers; /* by queue, less the padding between joined ones */
    VEC(struct spe_piece) pieces;
    uint64_t size;
};

struct spe_reader {
    const struct spe_streams *streams;
    struct spe_decoder decoder;
    size_t buffer;
    uint64_t end;
    uint8_t window[SPE_WINDOW_SIZE + SPE_SLACK];
};

/* `reader`, zeroed, is used to look for the cuts. */
bool spe_streams_open(struct spe_streams *streams, const struct perf_file *file,
                      struct spe_reader *reader, struct error *error);
void spe_streams_free(struct spe_streams *streams);

void spe_reader_start(struct spe_reader *reader, const struct spe_streams *streams,
                      const struct spe_piece *piece);
/* Moves the window on, once the decoder has come to SPE_END. */
bool spe_reader_fill(struct spe_reader *reader, struct error *error);

static inline bool spe_reader_has_more(const struct spe_reader *reader)
{
    return reader->decoder.end_position < reader->end;
}
