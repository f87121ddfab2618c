#include "collect/capture/binaries.h"

#include <elf.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "collect/target/process_files.h"
#include "symbols/binary/file_identities.h"
#include "symbols/spaces/backing.h"

enum {
    MOST_FILES = 1 << 16,
    MOST_HELD = 4096,
    MOST_ROOTS = 256,
    LARGEST_NOTE = 32 << 10,
    /* Copying this much takes a few milliseconds, which the rings can wait. */
    QUICKLY_COPIED = 8 << 20,
};

struct mapped_file {
    struct file_key key;
    bool was_opened;
    bool is_out_of_reach; /* it could not be opened, and the file at its path is another */
    uint32_t build;       /* the latest; NO_BUILD unless it is ELF */
    uint64_t last_mapped;
};

struct mapped_build {
    struct file_key key;
    uint64_t since;
    uint64_t container;
    bool is_wanted;
    struct held_binary held;
};

void mapped_binaries_init(struct mapped_binaries *binaries, const struct system *system,
                          const char *cache, struct perf_writer *writer, struct warnings *warnings)
{
    *binaries = (struct mapped_binaries){
        .system = system, .writer = writer, .files = TABLE_OF(struct mapped_file, struct file_key)};
    binary_cache_init(&binaries->cache, cache, warnings);
}

void mapped_binaries_free(struct mapped_binaries *binaries)
{
    VEC_EACH (build, &binaries->builds)
        held_binary_close(&build->held);
    VEC_EACH (root, &binaries->roots)
        close(*root);
    table_free(&binaries->files);
    VEC_FREE(&binaries->builds);
    VEC_FREE(&binaries->to_keep);
    VEC_FREE(&binaries->roots);
    VEC_FREE(&binaries->build_ids);
    buffer_free(&binaries->unnoted);
    interned_free(&binaries->paths);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The process's root, kept for later, if it is not ours; else -1. */
static int hold_root(struct mapped_binaries *binaries, uint32_t pid)
{
    int root = process_root_open(binaries->system, pid);
    if (root < 0)
        return -1;
    struct stat own, other;
    bool is_new = fstat(root, &own) == 0 && stat("/", &other) == 0 && !is_same_file(&own, &other);
    VEC_EACH (known, &binaries->roots) {
        if (is_new && fstat(*known, &other) == 0 && is_same_file(&own, &other)) {
            close(root);
            return *known;
        }
    }
    if (is_new && binaries->roots.count < MOST_ROOTS && VEC_PUSH(&binaries->roots, root))
        return root;
    close(root);
    return -1;
}

static void encode_identity(struct buffer *out, const struct mapped_build *build)
{
    file_identity_encode(out, &(struct file_identity){.key = build->key,
                                                      .since = build->since,
                                                      .id = build->held.id,
                                                      .content_hash = build->held.content_hash});
}

static void note_identity(struct mapped_binaries *binaries, const struct mapped_build *build)
{
    if (binaries->unnoted.size < LARGEST_NOTE && (build->held.id.size || build->held.content_hash))
        encode_identity(&binaries->unnoted, build);
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Then it is too late: what the process mapped is no longer in the file. */
static bool was_written_after(const struct mapped_binaries *binaries, int fd, uint64_t time)
{
    struct stat status;
    struct timespec date;
    if (!binaries->began || time < binaries->began || fstat(fd, &status) != 0)
        return false;
    int64_t elapsed = (int64_t)(monotonic_now() - time);
    clock_gettime(CLOCK_REALTIME, &date);
    if (status.st_mtime > date.tv_sec || status.st_mtime < 0)
        return false;
    int64_t age = nanoseconds(date) - nanoseconds(status.st_mtim);
    return age >= 0 && age < elapsed;
}

/* Takes over `fd`. */
static bool add_build(struct mapped_binaries *binaries, struct mapped_file *file, int fd, int root,
                      uint64_t time)
{
    struct mapped_build build = {
        .key = file->key,
        /* A library's data is mapped just before and just after its code. */
        .since = file->build == NO_BUILD ? 0 : file->last_mapped / 2 + time / 2,
        /* A shared bit only means that a container is kept needlessly. */
        .container = root < 0 ? 0 : BIT(root % 64),
    };
    held_binary_init(&build.held, file->key.path, fd, root);
    if (was_written_after(binaries, fd, time)) {
        held_binary_close(&build.held);
        build.held.id = (struct build_id){0};
        build.held.content_hash = CONTENT_UNKNOWN;
    }
    if (binaries->builds.count >= MOST_HELD)
        held_binary_close(&build.held);
    if (!VEC_PUSH(&binaries->builds, build)) {
        held_binary_close(&build.held);
        return false;
    }
    file->build = (uint32_t)binaries->builds.count - 1;
    note_identity(binaries, &build);
    return true;
}

/* Where the mapping's device is not that of its path, as on overlayfs, nothing can be told. */
static bool is_elsewhere(const struct mapped_binaries *binaries, const struct mmap_record *mapping)
{
    struct stat status;
    return stat(mapping->path, &status) != 0 || binaries->roots.count ||
           status.st_dev == makedev(mapping->major, mapping->minor);
}

static bool open_file(struct mapped_binaries *binaries, const struct sideband_record *record,
                      struct mapped_file *file)
{
    const struct mmap_record *mapping = &record->mmap;
    int root = hold_root(binaries, record->pid);
    int fd = mapped_file_open(binaries->system, record->pid, mapping);
    /* The process may be gone already, while others keep its container's files within reach. */
    for (size_t i = binaries->roots.count; fd < 0 && i > 0; i--) {
        root = binaries->roots.items[i - 1];
        fd = keep_if_mapped(file_open_in_root(root, mapping->path), mapping);
    }
    file->is_out_of_reach =
        fd < 0 && !file->was_opened && mapping->inode && is_elsewhere(binaries, mapping);
    if (fd < 0)
        return true;
    char magic[SELFMAG];
    file->was_opened = true;
    if (file->build != NO_BUILD ||
        (pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0))
        return add_build(binaries, file, fd, root, record->time);
    close(fd);
    return true;
}

static bool needs_new_look(const struct mapped_binaries *binaries, const struct mapped_file *file)
{
    if (file->build == NO_BUILD)
        return !file->was_opened;
    const struct held_binary *held = &binaries->builds.items[file->build].held;
    return binaries->builds.count < MOST_FILES &&
           (held->content_hash == CONTENT_UNKNOWN || held_binary_has_changed(held));
}

bool mapped_binaries_see(struct mapped_binaries *binaries, const struct sideband_record *record,
                         struct code_origin *origin)
{
    const struct mmap_record *mapping = &record->mmap;
    const char *path = mapping->path;
    bool is_file = path[0] == '/' && path[1] != '/';
    *origin =
        (struct code_origin){.is_binary = is_file || text_starts_with(path, "[v"), /* [vdso] */
                             .build = NO_BUILD};
    if (!is_file || binaries->files.count >= MOST_FILES)
        return true;
    struct file_key key = {.path =
                               intern_bytes(&binaries->paths, path, path_length_undeleted(path)),
                           .major = mapping->major,
                           .minor = mapping->minor,
                           .inode = mapping->inode,
                           .generation = mapping->generation};
    bool added;
    struct mapped_file *file = key.path ? table_insert(&binaries->files, &key, &added) : NULL;
    if (!file)
        return false;
    if (added)
        file->build = NO_BUILD;
    if (needs_new_look(binaries, file) && !open_file(binaries, record, file))
        return false;
    file->last_mapped = record->time;
    *origin = (struct code_origin){.is_binary = file->build != NO_BUILD, .build = file->build};
    if (origin->is_binary)
        origin->container = binaries->builds.items[file->build].container;
    return true;
}

bool mapped_binaries_want(struct mapped_binaries *binaries, uint32_t build)
{
    bool was_wanted = binaries->builds.items[build].is_wanted;
    binaries->builds.items[build].is_wanted = true;
    return was_wanted || VEC_PUSH(&binaries->to_keep, build);
}

static void identify(struct held_binary *held)
{
    if (held->id.size || held->content_hash || held->fd < 0)
        return;
    held->content_hash = content_hash_of_fd(held->fd);
    if (held_binary_has_changed(held))
        held->content_hash = CONTENT_UNKNOWN;
}

bool mapped_binaries_save(struct mapped_binaries *binaries, struct error *error)
{
    for (uint64_t bytes = 0; binaries->to_keep.count && bytes < QUICKLY_COPIED;) {
        struct mapped_build *build =
            &binaries->builds.items[binaries->to_keep.items[--binaries->to_keep.count]];
        if (build->held.size > QUICKLY_COPIED)
            continue;
        bytes += build->held.size;
        if (!build->held.id.size) {
            identify(&build->held);
            note_identity(binaries, build);
        }
        if (!binaries->keeps_on_request)
            binary_cache_keep_spare(&binaries->cache, &build->held);
    }
    struct buffer *note = &binaries->unnoted;
    bool ok = note->failed
                  ? FAIL_MEMORY(error)
                  : !note->size || perf_writer_note_part(binaries->writer, PART_FILE_IDENTITIES,
                                                         FILE_IDENTITIES_VERSION, note->bytes,
                                                         note->size, error);
    buffer_truncate(note, 0);
    return ok;
}

static bool list_build_id(struct mapped_binaries *binaries, const char *path,
                          const struct build_id *id)
{
    return !id->size || VEC_PUSH(&binaries->build_ids, (struct build_id_entry){*id, false, path});
}

static bool write_part(struct perf_writer *writer, enum own_part_tag tag, uint32_t version,
                       struct buffer *part, struct error *error)
{
    bool ok = part->failed ? FAIL_MEMORY(error)
                           : !part->size || perf_writer_add_part(writer, tag, version, part->bytes,
                                                                 part->size, error);
    buffer_free(part);
    return ok;
}

/* Without these, a report would take whatever file is at their paths. */
static void encode_unreached(const struct mapped_binaries *binaries, struct buffer *out)
{
    for (size_t i = 0; i < binaries->files.count; i++) {
        const struct mapped_file *file = table_at(&binaries->files, i);
        if (file->is_out_of_reach)
            file_identity_encode(
                out, &(struct file_identity){.key = file->key, .content_hash = CONTENT_UNKNOWN});
    }
}

void mapped_binaries_keep(struct mapped_binaries *binaries)
{
    VEC_EACH (build, &binaries->builds) {
        identify(&build->held);
        if (!build->container || (build->container & binaries->sampled_containers))
            binary_cache_keep_if_lost(&binaries->cache, &build->held);
        if (build->is_wanted)
            binary_cache_keep_spare(&binaries->cache, &build->held);
    }
    binary_cache_trim(&binaries->cache);
}

bool mapped_binaries_finish(struct mapped_binaries *binaries, struct perf_features *features,
                            struct error *error)
{
    struct buffer hashes = {0}, identities = {0};
    size_t vdso_size;
    const void *vdso = own_vdso(&vdso_size);
    struct build_id vdso_id;
    binaries->build_ids.count = 0;
    bool ok = !vdso || !build_id_of_image(vdso, vdso_size, &vdso_id) ||
              list_build_id(binaries, "[vdso]", &vdso_id);
    VEC_EACH (build, &binaries->builds) {
        struct held_binary *held = &build->held;
        identify(held);
        if (held->content_hash && held->content_hash != CONTENT_UNKNOWN)
            content_hashes_append(&hashes, held->path, held->content_hash);
        encode_identity(&identities, build);
        ok = ok && list_build_id(binaries, held->path, &held->id);
    }
    encode_unreached(binaries, &identities);
    if (!binaries->keeps_on_request)
        mapped_binaries_keep(binaries);
    features->build_ids.items = binaries->build_ids.items;
    features->build_ids.count = binaries->build_ids.count;
    hashes.failed |= !ok;
    ok = write_part(binaries->writer, PART_CONTENT_HASHES, CONTENT_HASHES_VERSION, &hashes, error);
    return write_part(binaries->writer, PART_FILE_IDENTITIES, FILE_IDENTITIES_VERSION, &identities,
                      error) &&
           ok;
}
