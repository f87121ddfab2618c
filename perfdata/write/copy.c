#include "perfdata/write/copy_state.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/search.h"

enum {
    LONGEST_COMMAND_LINE = 16 << 20,
    NAMING_WORDS = 2, /* as in "perf record" */
};

static const struct stream *stream_at(const struct perf_copy *copy, size_t index)
{
    return &copy->file->private->streams.items[index];
}

static bool lay_out_scratch(struct perf_copy *copy, struct error *error)
{
    size_t count = copy->file->private->streams.count;
    if (!(copy->stream_starts = calloc(count + 1, sizeof *copy->stream_starts)))
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        copy->stream_starts[i + 1] = copy->stream_starts[i] + stream_at(copy, i)->size;
    return (copy->scratch = temporary_file_create(error)) >= 0 &&
           (ftruncate(copy->scratch, (off_t)copy->stream_starts[count]) == 0 ||
            FAIL_ERRNO(error, "%s: cannot write", SCRATCH_NAME));
}

struct perf_copy *perf_copy_create(const struct perf_file *file, struct error *error)
{
    struct perf_copy *copy = malloc(sizeof *copy);
    if (!copy) {
        error_set_memory(error);
        return NULL;
    }
    *copy = (struct perf_copy){
        .file = file, .scratch = -1, .repacked = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (lay_out_scratch(copy, error))
        return copy;
    perf_copy_destroy(copy);
    return NULL;
}

void perf_copy_destroy(struct perf_copy *copy)
{
    if (!copy)
        return;
    if (copy->scratch >= 0)
        close(copy->scratch);
    if (copy->repacked >= 0)
        close(copy->repacked);
    free(copy->stream_starts);
    VEC_FREE(&copy->changes);
    free(copy);
}

static bool note_change(struct perf_copy *copy, struct region change, struct error *error)
{
    pthread_mutex_lock(&copy->lock);
    bool ok = VEC_PUSH(&copy->changes, change);
    copy->are_sorted = false;
    pthread_mutex_unlock(&copy->lock);
    return ok || FAIL_MEMORY(error);
}

bool copy_change(struct perf_copy *copy, uint32_t stream, uint64_t position, const void *bytes,
                 size_t size, struct error *error)
{
    errno = ENOSPC; /* which a short write does not say */
    if (pwrite(copy->scratch, bytes, size, (off_t)(copy->stream_starts[stream] + position)) !=
        (ssize_t)size)
        return FAIL_ERRNO(error, "%s: cannot write", SCRATCH_NAME);
    return note_change(copy, (struct region){stream, position, position + size}, error);
}

/* Brings the changes from `plain` to `changed` over to `foreign`, which has some words swapped. */
static void carry_over(const uint8_t *plain, const uint8_t *changed, uint8_t *foreign, size_t size)
{
    for (size_t at = 0; at < size; at += 8) {
        bool is_swapped = at + 8 <= size && load_u64(foreign + at) != load_u64(plain + at) &&
                          load_u64(foreign + at) == __builtin_bswap64(load_u64(plain + at));
        for (size_t i = 0; i < 8 && at + i < size; i++)
            if (changed[at + i] != plain[at + i])
                foreign[at + (is_swapped ? 7 - i : i)] = changed[at + i];
    }
}

/* The records of the other byte order were read from a spool, which has them in the same places. */
static bool change_foreign(struct perf_copy *copy, uint32_t spool, uint64_t position,
                           const uint8_t *bytes, size_t size, struct error *error)
{
    if (copy->file->is_compressed)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s: is compressed and of the other byte order, so its private bytes cannot be "
                    "removed here; archive it where it was recorded",
                    copy->file->path);
    uint32_t stream = 0;
    while (stream_at(copy, stream)->spool != spool)
        stream++;
    uint64_t place = stream_at(copy, stream)->spooled_from + position;
    uint8_t *plain = malloc(2 * size);
    bool ok = (plain || FAIL_MEMORY(error)) &&
              perf_file_read(copy->file, spool, position, plain, size, error) &&
              perf_file_read(copy->file, stream, place, plain + size, size, error);
    if (ok)
        carry_over(plain, bytes, plain + size, size);
    ok = ok && copy_change(copy, stream, place, plain + size, size, error);
    free(plain);
    return ok;
}

static bool replace(struct perf_copy *copy, uint32_t stream, uint64_t position,
                    const uint8_t *bytes, size_t size, struct error *error)
{
    return copy->file->is_foreign_order && stream >= perf_copy_file_count(copy)
               ? change_foreign(copy, stream, position, bytes, size, error)
               : copy_change(copy, stream, position, bytes, size, error);
}

bool perf_copy_replace_chunk(struct perf_copy *copy, const struct perf_chunk *chunk,
                             const uint8_t *bytes, struct error *error)
{
    return replace(copy, chunk->stream, chunk->position, bytes, chunk->size, error);
}

/* The header of the first such record stays, so that the copy is seen to be damaged too. */
bool perf_copy_wipe_unread(struct perf_copy *copy, struct error *error)
{
    copy->wipes_unread = true;
    for (uint32_t i = 0; i < perf_copy_file_count(copy); i++) {
        const struct stream *stream = stream_at(copy, i);
        struct region rest = {i, stream->unread_from + RECORD_HEADER_SIZE, stream->records_end};
        if (stream->is_cut && rest.start < rest.end && !note_change(copy, rest, error))
            return false;
    }
    return true;
}

/* Of a word that is cut short, what there is. */
static struct bytes take_word(struct cursor *in)
{
    uint32_t length = cursor_u32(in);
    size_t size = in->failed ? 0 : min_u64(length, cursor_left(in));
    return (struct bytes){cursor_take(in, size), size};
}

/* Up to the program's name. Without a "--", the recorder's options cannot be told from the rest. */
static size_t words_to_keep(struct cursor in)
{
    for (size_t i = 0; cursor_left(&in) && !in.failed; i++) {
        struct bytes word = take_word(&in);
        if (word.size >= sizeof "--" && memcmp(word.bytes, "--", sizeof "--") == 0)
            return i + 2;
    }
    return NAMING_WORDS;
}

static bool wipe_words(struct perf_copy *copy, struct region section, uint8_t *bytes, size_t size,
                       struct error *error)
{
    if (!perf_file_read(copy->file, section.stream, section.start, bytes, size, error))
        return false;
    struct cursor in = cursor_over(bytes, size);
    in.swap = copy->file->is_foreign_order;
    size_t count = cursor_u32(&in), kept = words_to_keep(in);
    for (size_t i = 0; i < count && cursor_left(&in) && !in.failed; i++) {
        struct bytes word = take_word(&in);
        if (word.size && i >= kept)
            strncpy((char *)bytes + (word.bytes - bytes), word.size > 3 ? "..." : "", word.size);
    }
    return count <= kept || replace(copy, section.stream, section.start, bytes, size, error);
}

bool perf_copy_wipe_arguments(struct perf_copy *copy, struct error *error)
{
    bool ok = true;
    VEC_EACH (section, &copy->file->private->command_lines) {
        size_t size = min_u64(section->end - section->start, LONGEST_COMMAND_LINE);
        uint8_t *bytes = ok ? malloc(size) : NULL;
        ok = ok && (bytes || FAIL_MEMORY(error)) && wipe_words(copy, *section, bytes, size, error);
        free(bytes);
    }
    return ok;
}

size_t perf_copy_file_count(const struct perf_copy *copy)
{
    return copy->file->private->file_count;
}

static int by_place(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return a->stream != b->stream ? compare_u64(a->stream, b->stream)
                                  : compare_u64(a->start, b->start);
}

static void sort_changes(struct perf_copy *copy)
{
    if (copy->are_sorted)
        return;
    VEC_SORT(&copy->changes, by_place);
    struct region *last = NULL;
    VEC_EACH (change, &copy->changes) {
        if (last && last->stream == change->stream && change->start <= last->end)
            last->end = max_u64(last->end, change->end);
        else
            *(last = last ? last + 1 : copy->changes.items) = *change;
    }
    copy->changes.count = last ? (size_t)(last - copy->changes.items) + 1 : 0;
    copy->are_sorted = true;
}

/* The first piece of a stretch that is not empty. */
static struct file_piece first_piece(struct perf_copy *copy, struct region wanted)
{
    sort_changes(copy);
    const struct region *changes = copy->changes.items;
    size_t low = 0;
    SEARCH_PAST(low, copy->changes.count,
                changes[low].stream != wanted.stream ? changes[low].stream < wanted.stream
                                                     : changes[low].end <= wanted.start);
    struct region next = {wanted.stream, wanted.end, wanted.end};
    if (low < copy->changes.count && copy->changes.items[low].stream == wanted.stream)
        next = copy->changes.items[low];
    if (next.start <= wanted.start)
        return (struct file_piece){copy->scratch, copy->stream_starts[wanted.stream] + wanted.start,
                                   min_u64(next.end, wanted.end) - wanted.start};
    return (struct file_piece){stream_at(copy, wanted.stream)->fd, wanted.start,
                               min_u64(next.start, wanted.end) - wanted.start};
}

bool copy_read(struct perf_copy *copy, uint32_t stream, uint64_t position, void *bytes, size_t size,
               struct error *error)
{
    for (size_t done = 0; done < size;) {
        struct file_piece piece =
            first_piece(copy, (struct region){stream, position + done, position + size});
        char *to = (char *)bytes + done;
        if (piece.fd == copy->scratch
                ? !file_read_at(piece.fd, SCRATCH_NAME, piece.offset, to, piece.size, error)
                : !perf_file_read(copy->file, stream, piece.offset, to, piece.size, error))
            return false;
        done += piece.size;
    }
    return true;
}

static bool add_pieces(struct perf_copy *copy, struct region rest, file_pieces *pieces)
{
    while (rest.start < rest.end) {
        struct file_piece piece = first_piece(copy, rest);
        if (!VEC_PUSH(pieces, piece))
            return false;
        rest.start += piece.size;
    }
    return true;
}

static bool needs_repacking(struct perf_copy *copy, const struct stream *stream)
{
    if (!stream->spool || copy->file->is_foreign_order)
        return false;
    VEC_EACH (change, &copy->changes)
        if (change->stream == stream->spool)
            return true;
    return copy->wipes_unread && copy->file->is_cut_short;
}

bool perf_copy_pieces(struct perf_copy *copy, size_t index, file_pieces *pieces,
                      struct error *error)
{
    const struct stream *stream = stream_at(copy, index);
    uint32_t number = (uint32_t)index;
    if (!needs_repacking(copy, stream))
        return add_pieces(copy, (struct region){number, 0, stream->size}, pieces) ||
               FAIL_MEMORY(error);
    uint64_t size;
    if (!repack_records(copy, number, &size, error))
        return false;
    return (add_pieces(copy, (struct region){number, 0, stream->spooled_from}, pieces) &&
            VEC_PUSH(pieces, (struct file_piece){copy->repacked, 0, size}) &&
            add_pieces(copy, (struct region){number, stream->records_end, stream->size}, pieces)) ||
           FAIL_MEMORY(error);
}
