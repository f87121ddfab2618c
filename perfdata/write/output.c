#include "perfdata/write/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/output_file.h"
#include "base/text.h"

enum {
    FLUSH_SIZE = 256 * 1024,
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
    if (compression_level && !packer_init(&output->packer, compression_level))
        return FAIL_MEMORY(error);
    return output->is_stream ? open_stream(output, error) : create_file(output, error);
}

void output_close(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    packer_free(&output->packer);
    buffer_free(&output->pending);
    buffer_free(&output->unpacked);
}

struct buffer *output_packable(struct output *output)
{
    return output->packer.zstd ? &output->unpacked : &output->pending;
}

static struct buffer *pack_waiting(struct output *output)
{
    struct buffer *unpacked = &output->unpacked;
    output->pending.failed |= unpacked->failed;
    if (unpacked->size && !output->pending.failed)
        packer_put(&output->packer, unpacked->bytes, unpacked->size, &output->pending);
    buffer_truncate(unpacked, 0);
    return &output->pending;
}

/* A frame counts its plain records too, so the packer must see them. */
struct buffer *output_plain(struct output *output)
{
    return output->packer.makes_frames ? &output->unpacked : pack_waiting(output);
}

void output_end_frame(struct output *output)
{
    packer_end_frame(&output->packer, pack_waiting(output));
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
    struct buffer *pending = pack_waiting(output);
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
