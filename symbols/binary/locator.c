#include "symbols/binary/locator.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "symbols/archive/members.h"
#include "symbols/binary/debuginfod.h"
#include "symbols/binary/folder_index.h"
#include "symbols/once.h"

struct binary_locator {
    const struct perf_file *file;
    time_t recorded_at; /* or 0 */
    struct symbol_paths paths;
    struct arena arena;
    atomic_long spare_descriptors;
    struct once indexing;
    struct folder_index symfs_index;
    struct debuginfod *debuginfod;
};

/* One hunt for one file. The first that fits ends it. */
struct search {
    struct binary_locator *locator;
    struct binary_identity wanted;
    enum {
        WANT_CODE,
        WANT_DEBUG,
        WANT_ANY
    } want;
    const uint32_t *checksum; /* from .gnu_debuglink, for a binary without a build-id */
    bool trusted;             /* the place alone vouches for the file */
    struct file_test test;    /* in place of all other checks */
    bool has_symbols;         /* the binary has a symbol table of its own */
    struct elf_file *found;
    struct elf_file *second_best; /* a debug file that has only symbols */
    char *impostor;
};

struct member_key member_key_of(const struct binary_identity *identity)
{
    struct member_key key;
    if (identity->id.size)
        snprintf(key.text, sizeof key.text, "%s", build_id_text(&identity->id).hex);
    else if (identity->content_hash && identity->content_hash != CONTENT_UNKNOWN)
        snprintf(key.text, sizeof key.text, "content-%016" PRIx64, identity->content_hash);
    else
        snprintf(key.text, sizeof key.text, "path-%016" PRIx64,
                 hash_combine(hash_string(identity->path), identity->inode));
    return key;
}

static bool copy_path(struct arena *arena, const char **path)
{
    return !*path || (*path = arena_strdup(arena, *path));
}

struct binary_locator *locator_create(const struct perf_file *file,
                                      const struct symbol_paths *paths)
{
    struct binary_locator *locator = calloc(1, sizeof *locator);
    if (!locator)
        return NULL;
    locator->file = file;
    struct stat status;
    if (file->path && stat(file->path, &status) == 0)
        locator->recorded_at = status.st_mtime;
    once_init(&locator->indexing);
    struct rlimit limit = {.rlim_cur = 256};
    getrlimit(RLIMIT_NOFILE, &limit);
    atomic_init(&locator->spare_descriptors, (long)min_u64(limit.rlim_cur / 4, 4096));

    struct symbol_paths *own = &locator->paths;
    struct arena *arena = &locator->arena;
    if (paths)
        *own = *paths;
    bool ok = copy_path(arena, &own->symfs) && copy_path(arena, &own->vmlinux) &&
              copy_path(arena, &own->kallsyms) && copy_path(arena, &own->build_id_cache) &&
              copy_path(arena, &own->held) && (locator->debuginfod = debuginfod_create());
    const char *home = getenv("HOME");
    if (ok && !own->build_id_cache && home)
        ok = (own->build_id_cache = arena_printf(arena, "%s/.debug", home)) != NULL;
    if (ok)
        return locator;
    locator_destroy(locator);
    return NULL;
}

void locator_destroy(struct binary_locator *locator)
{
    if (!locator)
        return;
    debuginfod_destroy(locator->debuginfod);
    folder_index_free(&locator->symfs_index);
    arena_free(&locator->arena);
    free(locator);
}

bool locator_is_too_new(const struct binary_locator *locator, const char *path)
{
    struct stat status;
    return locator->recorded_at && !locator->paths.symfs && stat(path, &status) == 0 &&
           status.st_mtime > locator->recorded_at;
}

const struct symbol_paths *locator_paths(const struct binary_locator *locator)
{
    return &locator->paths;
}

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
    uLong sum = 0;
    uint8_t block[16384];
    for (uint64_t offset = 0; offset < file->size; offset += sizeof block) {
        size_t size = (size_t)min_u64(sizeof block, file->size - offset);
        if (!elf_file_read(file, offset, block, size))
            return false;
        sum = crc32(sum, block, (uInt)size);
    }
    return sum == expected;
}

static bool can_run(enum arch machine, enum arch binary)
{
    return machine == ARCH_UNKNOWN || machine == binary ||
           (machine == ARCH_X86_64 && binary == ARCH_I386) ||
           (machine == ARCH_AARCH64 && binary == ARCH_ARM);
}

static bool is_same_build(const struct search *search, const struct elf_file *file)
{
    const struct binary_identity *wanted = &search->wanted;
    if (wanted->id.size)
        return build_id_equal(&wanted->id, &file->id);
    if (search->trusted)
        return true;
    if (search->want == WANT_DEBUG)
        return search->checksum && has_checksum(file, *search->checksum);
    if (wanted->content_hash)
        return content_hash_of_fd(file->fd) == wanted->content_hash;
    if (!wanted->inode)
        return can_run(search->locator->file->features.arch, file->arch) &&
               !(text_compare(file->path, wanted->path) == 0 &&
                 locator_is_too_new(search->locator, file->path));
    VEC_EACH (entry, &search->locator->file->features.build_ids)
        if (file->inode == wanted->inode && build_id_equal(&entry->id, &file->id))
            return true;
    return false;
}

static void consider(struct search *search, struct elf_file *file)
{
    if (!file)
        return;
    if (search->test.fits) {
        if (search->test.fits(file, search->test.context))
            search->found = file;
        else
            elf_file_close(file);
        return;
    }
    bool useful =
        search->want == WANT_ANY || (search->want == WANT_CODE ? file->has_code : file->has_dwarf);
    bool will_do = useful || (search->want == WANT_DEBUG && !search->second_best &&
                              file->has_symtab && !(search->has_symbols && file->has_code));
    if (will_do && !is_same_build(search, file)) {
        if (!search->impostor && file->path)
            search->impostor = strdup(file->path);
    } else if (will_do && (atomic_fetch_sub(&search->locator->spare_descriptors, 1) > 0 ||
                           elf_file_load(file))) {
        *(useful ? &search->found : &search->second_best) = file;
        return;
    }
    elf_file_close(file);
}

/* Looks at `folder` followed by the formatted rest; a NULL folder is no place. */
PRINTF_LIKE(3) static void look(struct search *search, const char *folder, const char *format, ...)
{
    if (search->found || !folder)
        return;
    char rest[PATH_MAX], path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(rest, sizeof rest, format, arguments);
    va_end(arguments);
    if (length < sizeof rest &&
        (size_t)snprintf(path, sizeof path, "%s%s", folder, rest) < sizeof path)
        consider(search, elf_file_open(path));
}

static void look_in_archive(struct search *search, const struct binary_identity *identity,
                            const char *suffix)
{
    int fd = search->found ? -1
                           : members_open(search->locator->paths.unpacked,
                                          member_key_of(identity).text, suffix);
    search->trusted = true;
    consider(search, fd < 0 ? NULL : elf_file_from_fd(fd));
    search->trusted = false;
}

static void look_by_id(struct search *search, const char *root, const char *folder,
                       const char *suffix)
{
    struct build_id_text id = build_id_text(&search->wanted.id);
    if (id.hex[0])
        look(search, root, "%s/.build-id/%.2s/%s%s", folder, id.hex, id.hex + 2, suffix);
    if (search->wanted.id.rest_size)
        look(search, root, "%s/.build-id/%.2s/%s%s", folder, id.whole, id.whole + 2, suffix);
}

static void look_below_symfs(struct search *search)
{
    struct binary_locator *locator = search->locator;
    if (search->found || !locator->paths.symfs)
        return;
    if (once_begin(&locator->indexing)) {
        folder_index_build(&locator->symfs_index, locator->paths.symfs);
        once_end(&locator->indexing);
    }
    const struct binary_identity *wanted = &search->wanted;
    VEC_EACH (entry, &locator->symfs_index.files) {
        /* With no build-id to go by, only a content hash can prove a file from elsewhere. */
        if (wanted->id.size ? build_id_equal(&entry->id, &wanted->id)
                            : wanted->content_hash && !entry->id.size)
            look(search, entry->path, "%s", "");
    }
}

/* Deleted files and those in containers are among them. */
static void look_among_held(struct search *search)
{
    const char *held = search->locator->paths.held;
    bool provable = search->wanted.id.size || search->wanted.content_hash;
    DIR *folder = held && provable && !search->found ? opendir(held) : NULL;
    if (!folder)
        return;
    char *impostor = search->impostor;
    for (const struct dirent *entry; (entry = readdir(folder));)
        look(search, held, "/%s", entry->d_name);
    closedir(folder);
    if (!impostor)
        free(search->impostor);
    search->impostor = impostor;
}

static void ask_debuginfod(struct search *search, enum debuginfod_file what)
{
    if (search->found || !search->wanted.id.size)
        return;
    char *path = debuginfod_fetch(search->locator->debuginfod, &search->wanted.id, what);
    look(search, path, "%s", "");
    free(path);
}

static void look_for_vdso(struct search *search)
{
    const struct perf_file *file = search->locator->file;
    search->trusted = true;
    for (const struct own_part *part = NULL;
         !search->found && (part = perf_file_part(file, PART_VDSO, part));) {
        struct error ignored;
        void *image = part->size && part->size <= BIT(20) ? malloc((size_t)part->size) : NULL;
        if (image && perf_file_read_part(file, part, 0, image, (size_t)part->size, &ignored))
            consider(search, elf_file_from_image(image, (size_t)part->size));
        free(image);
    }
    search->trusted = false;
    look_by_id(search, search->locator->paths.build_id_cache, "", "/vdso");
    size_t size;
    const void *own = own_vdso(&size);
    if (!search->found && own && search->wanted.id.size)
        consider(search, elf_file_from_image(own, size));
}

static void look_for_vmlinux(struct search *search)
{
    static const char *const places[][2] = {
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/lib/modules/", "/build/vmlinux"},
        {"/boot/vmlinux-", ""},
    };
    const struct binary_locator *locator = search->locator;
    const char *release = locator->file->features.os_release;
    for (size_t i = 0; release && search->wanted.id.size && i < COUNT_OF(places); i++) {
        look(search, locator->paths.symfs, "%s%s%s", places[i][0], release, places[i][1]);
        look(search, "", "%s%s%s", places[i][0], release, places[i][1]);
    }
}

static void look_at_recorded_path(struct search *search)
{
    const struct binary_identity *wanted = &search->wanted;
    const struct binary_locator *locator = search->locator;
    bool provable = wanted->id.size || wanted->content_hash;
    search->trusted = wanted->content_hash == CONTENT_UNKNOWN;
    look(search, locator->paths.symfs, "/%s", wanted->path + (wanted->path[0] == '/'));
    search->trusted = false;
    /* With --symfs or an archive the recording is from elsewhere: a namesake here needs proof. */
    if (provable || !(locator->paths.symfs || locator->paths.unpacked))
        look(search, "", "%s", wanted->path);
    const char *recording = locator->file->path;
    if (provable && recording)
        look(search, "", "%.*s%s", (int)(text_base_name(recording) - recording), recording,
             text_base_name(wanted->path));
}

struct elf_file *locate_binary(struct binary_locator *locator,
                               const struct binary_identity *identity, char **impostor)
{
    struct search search = {.locator = locator, .wanted = *identity, .want = WANT_CODE};
    bool is_vmlinux =
        identity->kind == MAPPING_KERNEL && text_starts_with(identity->path, "[kernel.");
    if (is_vmlinux) {
        search.want = WANT_ANY;
        look(&search, locator->paths.vmlinux, "%s", "");
        search.want = WANT_CODE;
    }
    look_in_archive(&search, identity, MEMBER_BINARY);
    look_in_archive(&search, identity, MEMBER_DEBUG); /* which may be the whole binary */
    if (identity->kind == MAPPING_VDSO)
        look_for_vdso(&search);
    else if (is_vmlinux)
        look_for_vmlinux(&search);
    else
        look_at_recorded_path(&search);
    look_by_id(&search, locator->paths.build_id_cache, "", "/elf");
    look_by_id(&search, locator->paths.build_id_cache, "", "");
    if (identity->content_hash)
        look(&search, locator->paths.build_id_cache, "/.content/%016" PRIx64,
             identity->content_hash);
    look_below_symfs(&search);
    look_among_held(&search);
    ask_debuginfod(&search, DEBUGINFOD_EXECUTABLE);
    *impostor = search.impostor;
    return search.found;
}

static void look_in_debug_folders(struct search *search)
{
    const struct symbol_paths *paths = &search->locator->paths;
    look_by_id(search, paths->symfs, "/usr/lib/debug", ".debug");
    look_by_id(search, "", "/usr/lib/debug", ".debug");
    look_by_id(search, paths->build_id_cache, "", "/debug");
}

static void look_beside(struct search *search, const char *root, const char *path, const char *name)
{
    int length = (int)(text_base_name(path) - path);
    look(search, root, "%.*s%s", length, path, name);
    look(search, root, "%.*s.debug/%s", length, path, name);
    look(search, root, "/usr/lib/debug%.*s%s", length, path, name);
}

static void follow_debuglink(struct search *search, const struct elf_file *binary)
{
    Elf *elf = elf_file_begin(binary);
    GElf_Word checksum;
    const char *name = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
    if (name) {
        search->checksum = &checksum;
        if (binary->path)
            look_beside(search, "", binary->path, name);
        look_beside(search, search->locator->paths.symfs, search->wanted.path, name);
        look_beside(search, "", search->wanted.path, name);
        search->checksum = NULL;
    }
    elf_end(elf);
}

struct elf_file *locate_debug_file(struct binary_locator *locator,
                                   const struct binary_identity *identity,
                                   const struct elf_file *binary)
{
    struct search search = {.locator = locator, .wanted = *identity, .want = WANT_DEBUG};
    if (binary) {
        search.wanted.id = binary->id;
        search.has_symbols = binary->has_symtab;
    }
    look_in_archive(&search, identity, MEMBER_DEBUG);
    look_in_debug_folders(&search);
    if (binary && !search.found)
        follow_debuglink(&search, binary);
    /* A stripped copy may have been found first, with the whole file still to be had. */
    if (search.wanted.id.size) {
        look_at_recorded_path(&search);
        look_by_id(&search, locator->paths.build_id_cache, "", "/elf");
        look_below_symfs(&search);
        look_among_held(&search);
    }
    ask_debuginfod(&search, DEBUGINFOD_DEBUG_FILE);
    free(search.impostor);
    if (!search.found)
        return search.second_best;
    elf_file_close(search.second_best);
    return search.found;
}

/* Calls `visit` with each path under which the binary or its debug file is known. */
static void each_own_path(struct search *search, const struct split_owner *owner, const char *name,
                          void (*visit)(struct search *, const char *path, const char *name))
{
    const char *paths[] = {owner->debug->path, owner->file->path, owner->identity->path};
    for (size_t i = 0; i < COUNT_OF(paths) && !search->found; i++) {
        if (!paths[i] || (i && text_compare(paths[i], paths[i - 1]) == 0))
            continue;
        char *real = realpath(paths[i], NULL);
        visit(search, paths[i], name);
        if (real && strcmp(real, paths[i]) != 0)
            visit(search, real, name);
        free(real);
    }
}

static void look_in_folder_of(struct search *search, const char *path, const char *name)
{
    look(search, "", "%.*s%s", (int)(text_base_name(path) - path), path, name);
}

struct elf_file *locate_supplement(const struct split_owner *owner,
                                   const struct binary_identity *link)
{
    struct search search = {.locator = owner->locator, .wanted = *link, .want = WANT_ANY};
    look_in_archive(&search, link, MEMBER_DEBUG);
    if (link->path[0] == '/')
        look_at_recorded_path(&search);
    else
        each_own_path(&search, owner, link->path, look_in_folder_of);
    if (link->id.size)
        each_own_path(&search, owner, text_base_name(link->path), look_in_folder_of);
    look_in_debug_folders(&search);
    look_below_symfs(&search);
    look_among_held(&search);
    ask_debuginfod(&search, DEBUGINFOD_DEBUG_FILE);
    free(search.impostor);
    return search.found;
}

static void look_with_ending(struct search *search, const char *path, const char *ending)
{
    look(search, path, "%s", ending);
}

struct elf_file *locate_package(const struct split_owner *owner, struct file_test test)
{
    struct search search = {.locator = owner->locator, .test = test};
    const char *symfs = owner->locator->paths.symfs, *path = owner->identity->path;
    look_in_archive(&search, owner->identity, MEMBER_PACKAGE);
    look(&search, symfs, "/%s.dwp", path);
    each_own_path(&search, owner, ".dwp", look_with_ending);
    look(&search, symfs, "/%s.dwp", text_base_name(path));
    look(&search, symfs, "/usr/lib/debug%s.dwp", path);
    look(&search, "", "/usr/lib/debug%s.dwp", path);
    return search.found;
}

struct binary_identity split_file_identity(const struct binary_identity *binary, uint64_t unit_id)
{
    uint64_t key[] = {unit_id, hash_string(member_key_of(binary).text)};
    return (struct binary_identity){.id = build_id_from(key, sizeof key)};
}

/* A relative name starts where the build ran, which is mostly some folder above the binary. */
static void look_upwards(struct search *search, const char *path, const char *name)
{
    for (size_t length = (size_t)(text_base_name(path) - path); length; length--)
        if (path[length - 1] == '/')
            look(search, "", "%.*s%s", (int)length, path, name);
}

struct elf_file *locate_split_file(const struct split_owner *owner, uint64_t unit_id,
                                   const char *folder, const char *name, struct file_test test)
{
    struct search search = {.locator = owner->locator, .test = test};
    struct binary_identity identity = split_file_identity(owner->identity, unit_id);
    const char *symfs = owner->locator->paths.symfs, *recording = owner->locator->file->path;
    char whole[PATH_MAX];
    bool has_folder = folder && folder[0] && name[0] != '/';
    snprintf(whole, sizeof whole, "%s%s%s", has_folder ? folder : "", has_folder ? "/" : "", name);
    look_in_archive(&search, &identity, MEMBER_SPLIT);
    /* The last two are for a build tree that has moved, and for files that were gathered. */
    const char *names[] = {whole, name, text_base_name(name)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        look(&search, symfs, "/%s", names[i]);
        look(&search, "", "%s", names[i]);
        if (names[i][0] == '/')
            continue;
        each_own_path(&search, owner, names[i], look_upwards);
        if (recording)
            look_in_folder_of(&search, recording, names[i]);
    }
    return search.found;
}
