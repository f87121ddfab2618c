/*
 * The trace bytes of a recording, from AUXTRACE records or from inside samples. They are joined
 * into runs without a gap or a repeat, and the runs are cut at PSBs into pieces.
 */
#pragma once

#include "synth/pt/setup.h"

/* Trace bytes that lie together in the file. */
struct pt_extent {
    uint32_t stream, queue;
    uint32_t tid, cpu; /* UNKNOWN_ID where the bytes are not of one thread or CPU */
    uint64_t position, size;
    uint64_t offset; /* in the queue's byte stream */
    uint64_t reference;
    uint64_t order; /* within the queue */
    bool starts_run, ends_in_loss;
};

/* Starts with a PSB. */
struct pt_piece {
    size_t extent;  /* the one that holds its first byte */
    uint64_t start; /* within that */
    uint32_t size;  /* may reach into the extents that follow; 0 if it only reports a loss */
    bool ends_run, ends_in_loss;
    struct ipt_header header;
    uint64_t time; /* of the header, but never less than that of the queue's piece before */
};

struct pt_streams {
    const struct perf_file *file;
    VEC(struct pt_extent) extents; /* by queue, then in order */
    VEC(struct pt_piece) pieces;   /* likewise */
    uint64_t size;                 /* of all pieces */
};

bool pt_streams_build(struct pt_streams *streams, const struct perf_file *file,
                      const struct pt_setup *setup, struct error *error);
void pt_streams_free(struct pt_streams *streams);

/* Reads on from a place in an extent, through those that follow it. */
bool pt_streams_read(const struct pt_streams *streams, size_t extent, uint64_t start, void *bytes,
                     size_t size, struct error *error);

/* Reads the pieces until it meets a packet of that type. */
bool pt_streams_find_packet(const struct pt_streams *streams, enum ipt_packet_type type,
                            bool *is_found, struct error *error);

static inline const struct pt_extent *pt_extent_of(const struct pt_streams *streams, size_t piece)
{
    return &streams->extents.items[streams->pieces.items[piece].extent];
}

/* The other piece, or NULL if it is not in the same queue. */
static inline const struct pt_piece *pt_neighbour(const struct pt_streams *streams, size_t piece,
                                                  size_t other)
{
    return other < streams->pieces.count &&
                   pt_extent_of(streams, other)->queue == pt_extent_of(streams, piece)->queue
               ? &streams->pieces.items[other]
               : NULL;
}

/* For pieces.c: finds the extents and the runs that they form. */
bool pt_extents_gather(struct pt_streams *streams, const struct pt_setup *setup,
                       struct error *error);

/* Goes through the PSBs of `size` bytes from the start of `extent`, reading through a window. */
struct pt_psb_search {
    const struct pt_streams *streams;
    uint64_t size;
    size_t extent;
    uint64_t extent_start; /* where `extent`, which follows the window, begins */
    uint64_t window_start, next;
    size_t window_size;
    uint8_t window[4 * 1024];
};

void pt_psb_search_start(struct pt_psb_search *search, const struct pt_streams *streams,
                         size_t extent, uint64_t size);
/* `*offset` becomes that of the next PSB, or `size`. */
bool pt_psb_search_next(struct pt_psb_search *search, uint64_t *offset, struct error *error);
