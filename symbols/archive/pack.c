#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/output_file.h"
#include "symbols/archive/archive.h"
#include "symbols/machine_private.h"

enum {
    BLOCK_SIZE = 1 << 16,
};

struct packer {
    struct machine *machine;
    struct packing *packing;
    struct archive *archive;
    struct interned names;
    struct table packed; /* of interned member names */
    struct arena arena;
    uint64_t bytes_in;
};

/* From `bytes` if there are any, else from `fd`. */
struct contents {
    const char *path;
    int fd;
    const char *bytes;
    uint64_t size;
};

static bool fail_writing(const struct packer *packer, struct error *error)
{
    const char *cause = archive_errno(packer->archive) > 0
                            ? strerror(archive_errno(packer->archive))
                            : archive_error_string(packer->archive);
    return FAIL(error, ERROR_SYSTEM, "%s: cannot write: %s", packer->packing->output,
                cause ? cause : "libarchive refused");
}

static bool add_member(struct packer *packer, const char *name, struct contents from,
                       struct error *error)
{
    struct archive_entry *entry = name ? archive_entry_new() : NULL;
    if (!entry)
        return FAIL_MEMORY(error);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_perm(entry, 0600);
    archive_entry_set_mtime(entry, time(NULL), 0);
    archive_entry_set_size(entry, (la_int64_t)from.size);
    bool ok =
        archive_write_header(packer->archive, entry) == ARCHIVE_OK || fail_writing(packer, error);
    archive_entry_free(entry);
    char block[BLOCK_SIZE];
    for (uint64_t offset = 0; ok && offset < from.size; offset += sizeof block) {
        size_t size = (size_t)min_u64(sizeof block, from.size - offset);
        packer->bytes_in += size;
        ok = (from.bytes || file_read_at(from.fd, from.path, offset, block, size, error)) &&
             (archive_write_data(packer->archive, from.bytes ? from.bytes + offset : block, size) ==
                  (la_ssize_t)size ||
              fail_writing(packer, error)) &&
             progress_update(packer->packing->progress, "packing", packer->bytes_in, 0, error);
    }
    return ok;
}

static bool add_file(struct packer *packer, const char *name, const char *path, struct error *error)
{
    int fd = file_open_regular(path);
    struct stat status;
    if (fd < 0)
        return FAIL_ERRNO(error, "%s: cannot open", path);
    bool ok = (fstat(fd, &status) == 0 || FAIL_ERRNO(error, "%s: cannot read", path)) &&
              add_member(packer, name, (struct contents){path, fd, NULL, (uint64_t)status.st_size},
                         error);
    close(fd);
    return ok;
}

/* Sets `present` to whether the recording's directory has this file. */
static bool add_from_directory(struct packer *packer, const char *name, bool *present,
                               struct error *error)
{
    const char *path = arena_printf(&packer->arena, "%s/%s", packer->packing->recording, name);
    if (!path)
        return FAIL_MEMORY(error);
    *present = access(path, F_OK) == 0;
    return !*present ||
           add_file(packer, arena_printf(&packer->arena, ARCHIVE_RECORDING "/%s", name), path,
                    error);
}

static bool add_recording(struct packer *packer, struct error *error)
{
    if (!packer->machine->file->is_directory)
        return add_file(packer, ARCHIVE_RECORDING, packer->packing->recording, error);
    bool present;
    bool ok = add_from_directory(packer, "kcore_dir/kallsyms", &present, error) &&
              add_from_directory(packer, "kcore_dir/kcore", &present, error) &&
              add_from_directory(packer, "data", &present, error);
    for (unsigned number = 0; ok && present; number++) {
        char name[32];
        snprintf(name, sizeof name, "data.%u", number);
        ok = add_from_directory(packer, name, &present, error);
    }
    return ok;
}

/* Adds it unless one of this key and kind is already in. */
static bool add_keyed(struct packer *packer, const struct binary_identity *identity,
                      const char *suffix, struct contents from, size_t *count, struct error *error)
{
    char text[sizeof(struct member_key) + 32];
    snprintf(text, sizeof text, ARCHIVE_BINARIES "%s%s", member_key_of(identity).text, suffix);
    const char *name = intern_string(&packer->names, text);
    bool added;
    if (!name || !table_insert(&packer->packed, &name, &added))
        return FAIL_MEMORY(error);
    *count += added;
    return !added || add_member(packer, name, from, error);
}

static bool add_elf(struct packer *packer, const struct binary_identity *identity,
                    const struct elf_file *file, bool is_debug, struct error *error)
{
    struct packing *packing = packer->packing;
    return !file || add_keyed(packer, identity, is_debug ? MEMBER_DEBUG : MEMBER_BINARY,
                              (struct contents){file->path, file->fd, file->image, file->size},
                              is_debug ? &packing->debug_files : &packing->binaries, error);
}

static bool add_binary(struct packer *packer, struct binary *binary, struct error *error)
{
    binary_mark_needed(binary);
    const struct elf_file *file = binary_file(binary);
    if (!file)
        return true;
    const struct elf_file *alternate = binary_alternate_file(binary);
    return add_elf(packer, &binary->identity, file, !file->has_code, error) &&
           add_elf(packer, &binary->identity, binary_debug_file(binary), true, error) &&
           (!alternate || add_elf(packer, &(struct binary_identity){.id = alternate->id}, alternate,
                                  true, error));
}

static bool records_kernel(const struct perf_file *file)
{
    VEC_EACH (event, &file->events) {
        bool dummy =
            event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
        if (!dummy && !(event->attr.flags & ATTR_EXCLUDE_KERNEL))
            return true;
    }
    return false;
}

/* kallsyms goes in even beside a vmlinux, as it alone names what is in modules. */
static bool add_kernel(struct packer *packer, struct error *error)
{
    struct kernel *kernel = &packer->machine->kernel;
    if (!kernel->vmlinux || !records_kernel(packer->machine->file))
        return true;
    kernel_require_symbols(kernel);
    struct buffer text = {0};
    struct error ignored;
    bool ok = add_binary(packer, kernel->vmlinux, error);
    if (ok && kernel_kallsyms_text(kernel, &text, &ignored))
        ok = add_keyed(packer, &kernel->vmlinux->identity, MEMBER_KALLSYMS,
                       (struct contents){.bytes = text.bytes, .size = text.size},
                       &packer->packing->debug_files, error);
    buffer_free(&text);
    return ok;
}

static bool write_archive(struct packer *packer, int fd, struct error *error)
{
    struct archive *archive = packer->archive = archive_write_new();
    if (!archive)
        return FAIL_MEMORY(error);
    bool ok = (archive_write_set_format_pax_restricted(archive) == ARCHIVE_OK &&
               archive_write_add_filter_zstd(archive) >= ARCHIVE_WARN &&
               archive_write_set_bytes_in_last_block(archive, 1) == ARCHIVE_OK &&
               archive_write_open_fd(archive, fd) == ARCHIVE_OK) ||
              fail_writing(packer, error);
    ok = ok && add_recording(packer, error) &&
         (packer->bytes_in >= packer->machine->file->size ||
          FAIL(error, ERROR_INPUT,
               "%s: the file ends early; if something is changing it, read a copy",
               packer->machine->file->path)) &&
         add_kernel(packer, error);
    VEC_EACH (binary, &packer->machine->binaries.all)
        if (ok && (*binary)->is_program && (*binary)->identity.kind != MAPPING_KERNEL)
            ok = add_binary(packer, *binary, error);
    ok = ok && (archive_write_close(archive) == ARCHIVE_OK || fail_writing(packer, error));
    if (ok)
        packer->packing->bytes = (uint64_t)archive_filter_bytes(archive, -1);
    archive_write_free(archive);
    return ok;
}

static bool write_output(struct packer *packer, struct error *error)
{
    struct output_file file;
    bool ok = output_file_open(&file, packer->packing->output, OUTPUT_PRIVATE, error) &&
              (!isatty(file.fd) ||
               FAIL(error, ERROR_USAGE, "%s is a terminal; give -o a file", file.path)) &&
              write_archive(packer, file.fd, error) && output_file_publish(&file, error);
    output_file_close(&file);
    return ok;
}

bool pack_recording(struct machine *machine, struct packing *packing, struct error *error)
{
    struct packer packer = {
        .machine = machine, .packing = packing, .packed = TABLE_OF(const char *, const char *)};
    bool ok = write_output(&packer, error);
    table_free(&packer.packed);
    interned_free(&packer.names);
    arena_free(&packer.arena);
    return ok;
}
