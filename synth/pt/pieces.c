#include <stdlib.h>

#include "synth/pt/streams.h"

enum {
    PIECE_SIZE = 16 * 1024,    /* ends at the first PSB after this many bytes */
    LONGEST_PIECE = 128 << 20, /* twice the longest PSB period */
    HEADER_ROOM = 512,         /* holds a PSB+ with its padding */
};

bool pt_streams_read(const struct pt_streams *streams, size_t extent, uint64_t start, void *bytes,
                     size_t size, struct error *error)
{
    for (uint8_t *to = bytes; size && extent < streams->extents.count; extent++) {
        const struct pt_extent *from = &streams->extents.items[extent];
        if (start >= from->size) {
            start -= from->size;
            continue;
        }
        size_t part = min_u64(size, from->size - start);
        if (!perf_file_read(streams->file, from->stream, from->position + start, to, part, error))
            return false;
        to += part;
        size -= part;
        start = 0;
    }
    return !size || FAIL(error, ERROR_INPUT, "%s: the trace ends early", streams->file->path);
}

void pt_psb_search_start(struct pt_psb_search *search, const struct pt_streams *streams,
                         size_t extent, uint64_t size)
{
    search->streams = streams;
    search->size = size;
    search->extent = extent;
    search->extent_start = search->window_start = search->next = search->window_size = 0;
}

static bool move_window(struct pt_psb_search *search, struct error *error)
{
    const struct pt_extent *extents = search->streams->extents.items;
    while (search->next - search->extent_start >= extents[search->extent].size)
        search->extent_start += extents[search->extent++].size;
    search->window_start = search->next;
    search->window_size = min_u64(sizeof search->window, search->size - search->next);
    return pt_streams_read(search->streams, search->extent, search->next - search->extent_start,
                           search->window, search->window_size, error);
}

bool pt_psb_search_next(struct pt_psb_search *search, uint64_t *offset, struct error *error)
{
    while (search->next + IPT_PSB_SIZE <= search->size) {
        uint64_t window_end = search->window_start + search->window_size;
        if (search->next >= window_end) {
            if (!move_window(search, error))
                return false;
            continue;
        }
        size_t from = search->next - search->window_start, left = window_end - search->next;
        size_t found = ipt_find_psb(search->window + from, left);
        /* What is found leaves its whole PSB+ in the window. */
        if (found < left && (left - found >= HEADER_ROOM || window_end == search->size)) {
            *offset = search->next + found;
            search->next = *offset + IPT_PSB_SIZE;
            return true;
        }
        if (window_end == search->size)
            break;
        search->next += found < left ? found : left - min_u64(left, IPT_PSB_SIZE);
        if (!move_window(search, error))
            return false;
    }
    *offset = search->size;
    return true;
}

/* The piece that starts at the PSB just found. */
static struct pt_piece start_piece(const struct pt_psb_search *search, const struct pt_setup *setup,
                                   uint64_t offset)
{
    const struct pt_streams *streams = search->streams;
    struct pt_piece piece = {.extent = search->extent, .start = offset - search->extent_start};
    while (piece.start >= streams->extents.items[piece.extent].size)
        piece.start -= streams->extents.items[piece.extent++].size;
    size_t at = offset - search->window_start;
    ipt_header_read(search->window + at, search->window_size - at,
                    streams->extents.items[piece.extent].reference, &piece.header);
    piece.time = pt_setup_time(setup, piece.header.tsc);
    return piece;
}

static bool add_piece(struct pt_streams *streams, struct pt_piece piece, struct error *error)
{
    streams->size += piece.size;
    return VEC_PUSH(&streams->pieces, piece) || FAIL_MEMORY(error);
}

static bool cut_run(struct pt_streams *streams, const struct pt_setup *setup,
                    struct pt_psb_search *search, bool ends_in_loss, struct error *error)
{
    uint64_t start, end;
    size_t first_extent = search->extent;
    if (!pt_psb_search_next(search, &start, error))
        return false;
    if (start == search->size && ends_in_loss)
        return add_piece(
            streams,
            (struct pt_piece){.extent = first_extent, .ends_run = true, .ends_in_loss = true},
            error);
    for (; start < search->size; start = end) {
        struct pt_piece piece = start_piece(search, setup, start);
        /* What lies between is not even read. */
        search->next = start + PIECE_SIZE;
        if (!pt_psb_search_next(search, &end, error))
            return false;
        piece.size = (uint32_t)min_u64(end - start, LONGEST_PIECE);
        piece.ends_in_loss = piece.size < end - start || (end == search->size && ends_in_loss);
        piece.ends_run = piece.ends_in_loss || end == search->size;
        if (!add_piece(streams, piece, error))
            return false;
    }
    return true;
}

/* One damaged timestamp must not hold up the time of all that follows it. */
static void make_times_ascend(struct pt_streams *streams)
{
    struct pt_piece *pieces = streams->pieces.items;
    for (size_t i = 0; i < streams->pieces.count; i++) {
        const struct pt_piece *before = pt_neighbour(streams, i, i - 1);
        const struct pt_piece *after = pt_neighbour(streams, i, i + 1);
        uint64_t least = before ? before->time : 0;
        if (pieces[i].time < least ||
            (after && after->time > least && after->time < pieces[i].time))
            pieces[i].time = least;
    }
}

bool pt_streams_build(struct pt_streams *streams, const struct perf_file *file,
                      const struct pt_setup *setup, struct error *error)
{
    *streams = (struct pt_streams){.file = file};
    struct pt_psb_search *search = malloc(sizeof *search);
    bool ok = (search || FAIL_MEMORY(error)) && pt_extents_gather(streams, setup, error);
    for (size_t first = 0, end; ok && first < streams->extents.count; first = end) {
        const struct pt_extent *extents = streams->extents.items;
        uint64_t size = extents[first].size;
        for (end = first + 1; end < streams->extents.count && !extents[end].starts_run; end++)
            size += extents[end].size;
        pt_psb_search_start(search, streams, first, size);
        ok = cut_run(streams, setup, search, extents[end - 1].ends_in_loss, error);
    }
    free(search);
    make_times_ascend(streams);
    return ok;
}

void pt_streams_free(struct pt_streams *streams)
{
    VEC_FREE(&streams->extents);
    VEC_FREE(&streams->pieces);
}

static bool holds_packet(const uint8_t *bytes, size_t size, enum ipt_packet_type type)
{
    struct ipt_packet_context context = {0};
    for (size_t at = 0; at < size;) {
        struct ipt_packet packet;
        if (!ipt_packet_read(&context, bytes + at, size - at, &packet))
            at += 1 + ipt_find_psb(bytes + at + 1, size - at - 1);
        else if (packet.type == type)
            return true;
        else
            at += packet.size;
    }
    return false;
}

bool pt_streams_find_packet(const struct pt_streams *streams, enum ipt_packet_type type,
                            bool *is_found, struct error *error)
{
    VEC(uint8_t) bytes = {0};
    bool ok = true;
    *is_found = false;
    for (size_t i = 0; ok && !*is_found && i < streams->pieces.count; i++) {
        const struct pt_piece *piece = &streams->pieces.items[i];
        ok = (VEC_RESERVE(&bytes, piece->size) || FAIL_MEMORY(error)) &&
             pt_streams_read(streams, piece->extent, piece->start, bytes.items, piece->size, error);
        *is_found = ok && holds_packet(bytes.items, piece->size, type);
    }
    VEC_FREE(&bytes);
    return ok;
}
