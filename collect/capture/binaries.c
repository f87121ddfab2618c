#include "collect/capture/binaries.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "collect/capture/binary_cache.h"
#include "collect/target/process_files.h"
#include "symbols/binary/file_identities.h"
#include "symbols/spaces/backing.h"

enum {
    MOST_FILES = 1 << 16,
    MOST_HELD = 4096,
    MOST_ROOTS = 256,
};

struct mapped_file {
    struct file_key key;
    bool was_opened, is_elf;
    uint64_t container;
    struct held_binary held;
};

void mapped_binaries_init(struct mapped_binaries *binaries, const struct system *system,
                          struct warnings *warnings)
{
    *binaries = (struct mapped_binaries){.system = system,
                                         .warnings = warnings,
                                         .files = TABLE_OF(struct mapped_file, struct file_key)};
}

void mapped_binaries_free(struct mapped_binaries *binaries)
{
    for (size_t i = 0; i < binaries->files.count; i++) {
        struct mapped_file *file = table_at(&binaries->files, i);
        if (file->is_elf)
            held_binary_close(&file->held);
    }
    VEC_EACH (root, &binaries->roots)
        close(*root);
    table_free(&binaries->files);
    VEC_FREE(&binaries->roots);
    VEC_FREE(&binaries->build_ids);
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

static void open_file(struct mapped_binaries *binaries, uint32_t pid,
                      const struct mmap_record *mapping, struct mapped_file *file)
{
    int root = hold_root(binaries, pid);
    int fd = mapped_file_open(binaries->system, pid, mapping);
    /* The process may be gone already, while others keep its container's files within reach. */
    for (size_t i = binaries->roots.count; fd < 0 && i > 0; i--) {
        root = binaries->roots.items[i - 1];
        fd = keep_if_mapped(file_open_in_root(root, mapping->path), mapping);
    }
    if (fd < 0)
        return;
    char magic[SELFMAG];
    file->was_opened = true;
    file->is_elf = pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    if (!file->is_elf) {
        close(fd);
        return;
    }
    /* A shared bit only means that a container is kept needlessly. */
    file->container = root < 0 ? 0 : BIT(root % 64);
    held_binary_init(&file->held, file->key.path, fd, root);
    if (++binaries->held_count > MOST_HELD)
        held_binary_close(&file->held);
}

bool mapped_binaries_see(struct mapped_binaries *binaries, uint32_t pid,
                         const struct mmap_record *mapping, struct code_origin *origin)
{
    const char *path = mapping->path;
    bool is_file = path[0] == '/' && path[1] != '/';
    *origin = (struct code_origin){
        .is_binary = is_file || text_starts_with(path, "[v")}; /* [vdso], [vsyscall] */
    if (!is_file || binaries->files.count >= MOST_FILES)
        return true;
    struct file_key key = {.path =
                               intern_bytes(&binaries->paths, path, path_length_undeleted(path)),
                           .major = mapping->major,
                           .minor = mapping->minor,
                           .inode = mapping->inode,
                           .generation = mapping->generation};
    struct mapped_file *file = key.path ? table_insert(&binaries->files, &key, NULL) : NULL;
    if (!file)
        return false;
    if (!file->was_opened)
        open_file(binaries, pid, mapping, file);
    *origin = (struct code_origin){file->is_elf, file->container};
    return true;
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

bool mapped_binaries_finish(struct mapped_binaries *binaries, const char *cache,
                            struct perf_writer *writer, struct perf_features *features,
                            struct error *error)
{
    struct buffer hashes = {0}, identities = {0};
    struct binary_cache kept = {.folder = cache, .warnings = binaries->warnings};
    size_t vdso_size;
    const void *vdso = own_vdso(&vdso_size);
    struct build_id vdso_id;
    bool ok = !vdso || !build_id_of_image(vdso, vdso_size, &vdso_id) ||
              list_build_id(binaries, "[vdso]", &vdso_id);
    for (size_t i = 0; ok && i < binaries->files.count; i++) {
        struct mapped_file *file = table_at(&binaries->files, i);
        struct held_binary *held = &file->held;
        if (!file->is_elf)
            continue;
        if (!held->id.size && held->fd >= 0) {
            held->content_hash = content_hash_of_fd(held->fd);
            content_hashes_append(&hashes, held->path, held->fd);
        }
        file_identity_encode(&identities,
                             &(struct file_identity){file->key, held->id, held->content_hash});
        if (!file->container || (file->container & binaries->sampled_containers))
            binary_cache_keep(&kept, held);
        ok = list_build_id(binaries, held->path, &held->id);
    }
    features->build_ids.items = binaries->build_ids.items;
    features->build_ids.count = binaries->build_ids.count;
    hashes.failed |= !ok;
    ok = write_part(writer, PART_CONTENT_HASHES, CONTENT_HASHES_VERSION, &hashes, error);
    return write_part(writer, PART_FILE_IDENTITIES, FILE_IDENTITIES_VERSION, &identities, error) &&
           ok;
}
