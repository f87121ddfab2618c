#include "symbols/spaces/backing.h"

#include <sys/mman.h>

#include "base/hash.h"
#include "base/text.h"

struct inode_key {
    uint64_t device, inode;
    uint64_t scope; /* SysV ids count as inodes only within their IPC namespace */
};

struct inode_entry {
    struct inode_key key;
    uint64_t first_generation, last_generation;
};

struct namespace_entry {
    uint32_t pid;
    uint64_t ipc;
};

size_t path_length_undeleted(const char *path)
{
    static const char suffix[] = " (deleted)";
    return strlen(path) - (text_ends_with(path, suffix) ? sizeof suffix - 1 : 0);
}

static bool set_namespace(struct backings *backings, uint32_t pid, uint64_t ipc)
{
    struct namespace_entry *entry = table_insert(&backings->ipc_namespaces, &pid, NULL);
    if (entry)
        entry->ipc = ipc;
    return entry != NULL;
}

/* A process of which nothing is said is taken to be where the recording began. */
static uint64_t namespace_of(const struct backings *backings, uint32_t pid)
{
    const struct namespace_entry *entry = table_find(&backings->ipc_namespaces, &pid);
    return entry ? entry->ipc : backings->first_ipc_namespace;
}

bool backings_follow(struct backings *backings, const struct sideband_record *record)
{
    if (record->type == RECORD_NAMESPACES && record->namespaces.ipc)
        return set_namespace(backings, record->pid, record->namespaces.ipc);
    if (record->type == RECORD_FORK && record->time && record->pid != record->task.parent_pid)
        return set_namespace(backings, record->pid,
                             namespace_of(backings, record->task.parent_pid));
    return true;
}

bool backings_init(struct backings *backings, const struct perf_file *file)
{
    *backings = (struct backings){
        .inodes = TABLE_OF(struct inode_entry, struct inode_key),
        .ipc_namespaces = TABLE_OF(struct namespace_entry, uint32_t),
    };
    VEC_EACH (record, &file->sideband) {
        if (record->type != RECORD_NAMESPACES)
            continue;
        if (!backings->first_ipc_namespace)
            backings->first_ipc_namespace = record->namespaces.ipc;
        /* The state at the start may list a process's mappings before its namespaces. */
        if (record->time == 0 && !backings_follow(backings, record))
            return false;
    }
    return true;
}

void backings_free(struct backings *backings)
{
    table_free(&backings->inodes);
    table_free(&backings->ipc_namespaces);
}

static bool is_sysv(const char *path)
{
    return text_starts_with(path, "/SYSV");
}

static bool has_inode(const struct mmap_record *mmap)
{
    return mmap->inode || mmap->major || mmap->minor;
}

static bool has_no_file(const char *path)
{
    return path[0] != '/' || text_starts_with(path, "//anon") ||
           text_starts_with(path, "/dev/zero") || text_starts_with(path, "/anon_hugepage");
}

static bool is_memory_file(const char *path)
{
    return is_sysv(path) || text_starts_with(path, "/dev/shm/") ||
           text_starts_with(path, "/run/shm/") || text_starts_with(path, "/memfd:") ||
           text_starts_with(path, "/dev/hugepages/");
}

static bool is_shared(const struct mmap_record *mmap)
{
    if (mmap->flags & MAP_SHARED)
        return true;
    /* The old MMAP record has neither flags nor inode, but these are made for sharing. */
    return !has_inode(mmap) && !mmap->build_id.size &&
           (is_memory_file(mmap->path) || strcmp(mmap->path, "/dev/zero (deleted)") == 0);
}

static enum mapping_kind kind_of(const char *path, bool shared)
{
    if (text_starts_with(path, "[vdso"))
        return MAPPING_VDSO;
    if (shared)
        return has_no_file(path) || is_memory_file(path) ? MAPPING_SHARED_MEMORY : MAPPING_FILE;
    if (strcmp(path, "[heap]") == 0)
        return MAPPING_HEAP;
    if (text_starts_with(path, "[stack"))
        return MAPPING_STACK;
    bool relative_file = path[0] && path[0] != '/' && path[0] != '[' && !strchr(path, ':');
    return has_no_file(path) && !relative_file ? MAPPING_ANONYMOUS : MAPPING_FILE;
}

static bool identify_inode(struct backings *backings, const struct mmap_record *mmap,
                           uint64_t scope, uint64_t *object)
{
    struct inode_key key = {(uint64_t)mmap->major << 32 | mmap->minor, mmap->inode, scope};
    struct inode_entry *entry = table_insert(&backings->inodes, &key, NULL);
    if (!entry)
        return false;
    /* /proc gives no generation, so 0 matches whichever is current. */
    if (mmap->generation)
        entry->last_generation = mmap->generation;
    if (!entry->first_generation)
        entry->first_generation = mmap->generation;
    *object = hash_combine(hash_bytes(&key, sizeof key),
                           entry->last_generation ^ entry->first_generation);
    return true;
}

bool backings_identify(struct backings *backings, const struct sideband_record *record,
                       uint64_t space, struct backing *backing)
{
    const struct mmap_record *mmap = &record->mmap;
    bool shared = is_shared(mmap);
    *backing = (struct backing){kind_of(mmap->path, shared), shared, 0, ANONYMOUS_CONTENT};
    if (backing->kind == MAPPING_ANONYMOUS || backing->kind == MAPPING_HEAP ||
        backing->kind == MAPPING_STACK)
        return true;

    uint64_t origin = mmap->start - mmap->file_offset;
    uint64_t name = hash_bytes(mmap->path, path_length_undeleted(mmap->path));
    uint64_t scope = is_sysv(mmap->path) ? name ^ namespace_of(backings, record->pid) : 0;
    /* All of the kernel's anonymous files have one inode; IPC_PRIVATE segments have one name. */
    bool nameless = has_no_file(mmap->path) || text_starts_with(mmap->path, "/SYSV00000000");
    if (has_inode(mmap) && !text_starts_with(mmap->path, "anon_inode:")) {
        if (!identify_inode(backings, mmap, scope, &backing->object))
            return false;
    } else if (shared && nameless) {
        backing->object = hash_combine(hash_u64(space), origin);
    } else {
        uint64_t id = hash_bytes(mmap->build_id.bytes, mmap->build_id.size);
        backing->object = hash_combine(hash_combine(name, scope), id);
    }
    backing->content = hash_combine(hash_combine(backing->object, origin), shared) | 1;
    return true;
}
