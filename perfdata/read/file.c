/* Finds the files of a recording, and holds them open. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "perfdata/read/reader.h"

const char *reader_text(struct reader *reader, const void *text, size_t limit)
{
    const char *copy =
        limit ? intern_bytes(&reader->private->memory, text, strnlen(text, limit)) : "";
    reader->out_of_memory |= !copy;
    return copy ? copy : "";
}

const char *reader_stream_name(const struct reader *reader, uint32_t stream)
{
    return reader->private->streams.items[stream].name;
}

void reader_cut_short(struct reader *reader, uint32_t stream, uint64_t position, bool damaged)
{
    const char *name = reader_stream_name(reader, stream);
    reader->private->streams.items[stream].is_cut = true;
    reader->private->streams.items[stream].unread_from = position;
    if (damaged)
        warnings_add(reader->warnings,
                     "%s: the record at byte %" PRIu64 " is damaged, so it and all after it are "
                     "left out. Copy the file again, or record anew.",
                     name, position);
    else if (!reader->file->is_cut_short)
        warnings_add(reader->warnings,
                     "%s: the recording is cut short at byte %" PRIu64 "; all whole records "
                     "before that are used.",
                     name, position);
    reader->file->is_cut_short = true;
}

bool reader_add_stream(struct reader *reader, int fd, const char *name, uint32_t *stream,
                       struct error *error)
{
    struct stat status;
    *stream = (uint32_t)reader->private->streams.count;
    if ((fstat(fd, &status) == 0 || FAIL_ERRNO(error, "%s: cannot read", name)) &&
        (VEC_PUSH(&reader->private->streams,
                  (struct stream){.fd = fd, .name = name, .size = (uint64_t)status.st_size}) ||
         FAIL_MEMORY(error)))
        return true;
    close(fd);
    return false;
}

bool starts_like_recording(const void *bytes, size_t size)
{
    uint64_t magic = size >= sizeof magic ? load_u64(bytes) : 0;
    return magic == FILE_MAGIC || magic == __builtin_bswap64(FILE_MAGIC) || magic == LEGACY_MAGIC ||
           magic == __builtin_bswap64(LEGACY_MAGIC);
}

static bool add_file(struct reader *reader, const char *path, struct error *error)
{
    uint32_t stream;
    const char *name = reader->file->path;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 && errno == ENOENT)
        return FAIL(error, ERROR_INPUT,
                    "%s: no such file; make one with 'auxc2c record', or name one with -i", name);
    if (fd < 0)
        return FAIL_ERRNO(error, "%s: cannot open", name);
    return reader_add_stream(reader, fd, name, &stream, error);
}

/* `data` with the header, then `data.0`, `data.1`, ... with bare records. */
static bool add_directory(struct reader *reader, const char *folder, struct error *error)
{
    struct arena *arena = &reader->private->memory.arena;
    const char *kcore = arena_printf(arena, "%s/kcore_dir", folder);
    const char *name = arena_printf(arena, "%s/data", folder);
    reader->file->is_directory = true;
    if (kcore && access(kcore, F_OK) == 0 &&
        (!(reader->file->kcore = arena_printf(arena, "%s/kcore", kcore)) ||
         !(reader->file->kcore_kallsyms = arena_printf(arena, "%s/kallsyms", kcore))))
        return FAIL_MEMORY(error);
    for (unsigned number = 0; name && kcore; number++) {
        uint32_t stream;
        int fd = file_open_regular(name);
        if (fd < 0 && access(name, F_OK) == 0)
            return FAIL(error, ERROR_INPUT, "%s: not a file that you may read", name);
        if (fd < 0)
            return number ||
                   FAIL(error, ERROR_INPUT,
                        "%s: a folder, but no recording: it has no file named data", folder);
        if (!reader_add_stream(reader, fd, name, &stream, error))
            return false;
        name = arena_printf(arena, "%s/data.%u", folder, number);
    }
    return FAIL_MEMORY(error);
}

static bool add_inputs(struct reader *reader, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return add_directory(reader, path, error);
    return add_file(reader, path, error);
}

static const char *path_to(struct reader *reader, int fd)
{
    return fd < 0
               ? NULL
               : reader_text(reader, descriptor_path_of(fd).text, sizeof(struct descriptor_path));
}

static bool add_open_files(struct reader *reader, const struct recording_files *files,
                           struct error *error)
{
    struct perf_file *file = reader->file;
    file->is_directory = files->is_directory;
    file->kcore = path_to(reader, files->kcore);
    file->kcore_kallsyms = path_to(reader, files->kallsyms);
    VEC_EACH (fd, &files->descriptors) {
        struct stat status;
        if (fstat(*fd, &status) != 0)
            return FAIL_ERRNO(error, "%s: cannot read", file->path);
        struct stream stream = {
            .fd = *fd, .name = file->path, .size = (uint64_t)status.st_size, .is_borrowed = true};
        if (!VEC_PUSH(&reader->private->streams, stream))
            return FAIL_MEMORY(error);
    }
    return true;
}

static bool read_streams(struct reader *reader, struct error *error)
{
    struct perf_file *file = reader->file;
    uint32_t count = (uint32_t)reader->private->streams.count;
    VEC_EACH (stream, &reader->private->streams)
        file->size += stream->size;
    reader->total = file->size;
    reader->private->file_count = count;
    struct region records;
    if (!read_header(reader, 0, &records, error) || !walk_records(reader, records, error))
        return false;
    for (uint32_t stream = 1; stream < count; stream++) {
        records = (struct region){stream, 0, reader->private->streams.items[stream].size};
        if (!walk_records(reader, records, error))
            return false;
    }
    if (!file->events.count)
        return FAIL(error, ERROR_INPUT, "%s: describes no event; it is cut short or damaged",
                    file->path);
    finish_features(reader);
    name_events(reader);
    return finish_records(reader, error) && (!reader->out_of_memory || FAIL_MEMORY(error));
}

struct perf_file *perf_file_empty(const char *path, enum arch arch, struct error *error)
{
    struct perf_file *file = calloc(1, sizeof *file);
    if (file && (file->private = calloc(1, sizeof *file->private))) {
        file->private->index.all = TABLE_OF(struct event_id, uint64_t);
        file->features.arch = arch;
        file->path = arena_strdup(&file->private->memory.arena, path);
    }
    if (file && file->path)
        return file;
    perf_file_close(file);
    error_set_memory(error);
    return NULL;
}

struct perf_file *perf_file_open_bare(const char *path, const char *name, enum arch arch,
                                      uint32_t aux_kind, struct error *error)
{
    struct perf_file *file = perf_file_empty(name, arch, error);
    if (!file)
        return NULL;
    struct reader reader = {.file = file, .private = file->private};
    if (!add_file(&reader, path, error)) {
        perf_file_close(file);
        return NULL;
    }
    file->is_bare = true;
    file->aux_kind = aux_kind;
    file->size = file->private->streams.items->size;
    return file;
}

struct perf_file *perf_file_open(const char *path, const struct progress *progress,
                                 struct warnings *warnings, struct error *error)
{
    return perf_file_open_as(path, path, progress, warnings, error);
}

static struct perf_file *open_recording(const char *path, const struct recording_files *files,
                                        const char *name, const struct progress *progress,
                                        struct warnings *warnings, struct error *error)
{
    struct perf_file *file = perf_file_empty(name, ARCH_UNKNOWN, error);
    if (!file)
        return NULL;
    struct reader reader = {
        .file = file, .private = file->private, .progress = progress, .warnings = warnings};
    if ((files ? add_open_files(&reader, files, error) : add_inputs(&reader, path, error)) &&
        read_streams(&reader, error))
        return file;
    perf_file_close(file);
    return NULL;
}

struct perf_file *perf_file_open_as(const char *path, const char *name,
                                    const struct progress *progress, struct warnings *warnings,
                                    struct error *error)
{
    return open_recording(path, NULL, name, progress, warnings, error);
}

struct perf_file *perf_file_open_files(const struct recording_files *files, const char *name,
                                       const struct progress *progress, struct warnings *warnings,
                                       struct error *error)
{
    return open_recording(NULL, files, name, progress, warnings, error);
}

static void free_private(struct perf_file_private *private)
{
    VEC_EACH (stream, &private->streams) {
        if (!stream->is_borrowed && stream->fd >= 0)
            close(stream->fd);
        VEC_FREE(&stream->frames);
    }
    VEC_FREE(&private->streams);
    VEC_FREE(&private->command_lines);
    VEC_FREE(&private->events);
    VEC_FREE(&private->index.near);
    table_free(&private->index.all);
    VEC_FREE(&private->build_ids);
    VEC_FREE(&private->pmus);
    VEC_FREE(&private->cpus);
    VEC_FREE(&private->ranges);
    VEC_FREE(&private->parts);
    VEC_FREE(&private->recorder_values);
    interned_free(&private->memory);
    free(private);
}

void perf_file_close(struct perf_file *file)
{
    if (!file)
        return;
    if (file->private)
        free_private(file->private);
    VEC_FREE(&file->chunks);
    VEC_FREE(&file->sideband);
    VEC_FREE(&file->switches);
    VEC_FREE(&file->aux_buffers);
    free(file);
}

bool perf_file_read(const struct perf_file *file, uint32_t stream, uint64_t position, void *bytes,
                    size_t size, struct error *error)
{
    if (stream >= file->private->streams.count)
        return FAIL(error, ERROR_USAGE, "%s: has no stream %u", file->path, stream);
    const struct stream *from = &file->private->streams.items[stream];
    size_t framed = position < from->framed_size ? min_u64(size, from->framed_size - position) : 0;
    return (!framed || read_frames(file, from, position, bytes, framed, error)) &&
           (framed == size ||
            file_read_at(from->fd, from->name, position + framed - from->framed_size,
                         (uint8_t *)bytes + framed, size - framed, error));
}
