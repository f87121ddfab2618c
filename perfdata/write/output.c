#include "perfdata/write/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/output_file.h"
#include "base/text.h"
#include "perfdata/layout.h"

enum {
    FLUSH_SIZE = 256 * 1024,
    PIECE_SIZE = 60000, /* fits one record even if it does not shrink */
};

/* The file has its name from the start, so that a recorder that is killed leaves what it had. */
static bool create_file(struct output *output, struct error *error)
{
    if (!output->path) {
        output->path = IN_MEMORY;
        return (output->fd = memory_file_create(error)) >= 0;
    }
    struct stat status;
    if (stat(output->path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return FAIL(error, ERROR_USAGE,
                    "%s: cannot write to a pipe by its name; use -o - and redirect that",
                    output->path);
    struct output_file file;
    bool ok = output_file_open(&file, output->path, OUTPUT_PRIVATE, error) &&
              output_file_publish(&file, error);
    output->fd = file.fd;
    return ok;
}

static bool open_stream(struct output *output, struct error *error)
{
    if (isatty(STDOUT_FILENO))
        return FAIL(error, ERROR_USAGE,
                    "-o -: standard output is a terminal; send it to a pipe or a file");
    struct output_file file;
    bool ok = output_file_open(&file, output->path, OUTPUT_PRIVATE, error);
    output->fd = file.fd;
    output->path = "standard output";
    return ok;
}

bool output_open(struct output *output, const char *path, int compression_level,
                 struct error *error)
{
    *output = (struct output){.path = path, .fd = -1, .is_stream = text_compare(path, "-") == 0};
    if (compression_level) {
        output->zstd = ZSTD_createCCtx();
        if (!output->zstd)
            return FAIL_MEMORY(error);
        ZSTD_CCtx_setParameter(output->zstd, ZSTD_c_compressionLevel, compression_level);
    }
    return output->is_stream ? open_stream(output, error) : create_file(output, error);
}

void output_close(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    ZSTD_freeCCtx(output->zstd);
    buffer_free(&output->pending);
    buffer_free(&output->unpacked);
}

static void pack_piece(struct output *output, const char *bytes, size_t size)
{
    struct buffer *pending = &output->pending;
    size_t start = record_begin(pending, RECORD_COMPRESSED, 0);
    ZSTD_inBuffer in = {bytes, size, 0};
    ZSTD_outBuffer out = {.size = UINT16_MAX - RECORD_HEADER_SIZE};
    out.dst = buffer_extend(pending, out.size);
    if (!out.dst || ZSTD_compressStream2(output->zstd, &out, &in, ZSTD_e_flush) != 0) {
        pending->failed = true;
        return;
    }
    /* No padding: it would be taken for part of the stream. */
    uint16_t record_size = (uint16_t)(RECORD_HEADER_SIZE + out.pos);
    memcpy(pending->bytes + start + 6, &record_size, sizeof record_size);
    buffer_truncate(pending, start + record_size);
    output->packed_total += record_size;
    output->unpacked_total += size;
}

struct buffer *output_packable(struct output *output)
{
    return output->zstd ? &output->unpacked : &output->pending;
}

struct buffer *output_plain(struct output *output)
{
    struct buffer *unpacked = &output->unpacked;
    output->pending.failed |= unpacked->failed;
    for (size_t at = 0; at < unpacked->size && !output->pending.failed; at += PIECE_SIZE)
        pack_piece(output, unpacked->bytes + at, min_u64(PIECE_SIZE, unpacked->size - at));
    buffer_truncate(unpacked, 0);
    return &output->pending;
}

bool output_write_at(const struct output *output, uint64_t offset, const void *bytes, size_t size,
                     struct error *error)
{
    if (!output->is_stream && lseek(output->fd, (off_t)offset, SEEK_SET) < 0)
        return FAIL_ERRNO(error, "%s: cannot write", output->path);
    return file_write_all(output->fd, output->path, bytes, size, error);
}

bool output_flush(struct output *output, struct error *error)
{
    struct buffer *pending = output_plain(output);
    if (!output->failed && pending->failed)
        output->failed = !FAIL(&output->failure, ERROR_MEMORY,
                               "%s: out of memory, or a record exceeds 64 KiB", output->path);
    if (!output->failed)
        output->failed = !output_write_at(output, output->written, pending->bytes, pending->size,
                                          &output->failure);
    if (output->failed)
        *error = output->failure;
    else
        output->written += pending->size;
    buffer_truncate(pending, 0);
    return !output->failed;
}

bool output_commit(struct output *output, struct error *error)
{
    bool troubled = output->failed || output->pending.failed || output->unpacked.failed;
    if (!troubled && output->pending.size + output->unpacked.size < FLUSH_SIZE)
        return true;
    return output_flush(output, error);
}
