#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/output_file.h"
#include "symbols/archive/archive.h"
#include "symbols/dwarf/debug_data.h"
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
    uint64_t bytes_in;
};

/* From `bytes` if there are any, else from the pieces. */
struct contents {
    const char *path;
    const struct file_piece *pieces;
    size_t piece_count;
    const char *bytes;
};

static bool fail_writing(const struct packer *packer, struct error *error)
{
    const char *cause = archive_errno(packer->archive) > 0
                            ? strerror(archive_errno(packer->archive))
                            : archive_error_string(packer->archive);
    return FAIL(error, ERROR_SYSTEM, "%s: cannot write: %s", packer->packing->output,
                cause ? cause : "libarchive refused");
}

static bool add_piece(struct packer *packer, const struct contents *from, struct file_piece piece,
                      struct error *error)
{
    char block[BLOCK_SIZE];
    bool ok = true;
    for (uint64_t done = 0; ok && done < piece.size; done += sizeof block) {
        size_t size = (size_t)min_u64(sizeof block, piece.size - done);
        packer->bytes_in += size;
        ok = (from->bytes ||
              file_read_at(piece.fd, from->path, piece.offset + done, block, size, error)) &&
             (archive_write_data(packer->archive, from->bytes ? from->bytes + done : block, size) ==
                  (la_ssize_t)size ||
              fail_writing(packer, error)) &&
             progress_update(packer->packing->progress, "packing", packer->bytes_in, 0, error);
    }
    return ok;
}

static bool add_member(struct packer *packer, const char *name, struct contents from,
                       struct error *error)
{
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return FAIL_MEMORY(error);
    uint64_t size = 0;
    for (size_t i = 0; i < from.piece_count; i++)
        size += from.pieces[i].size;
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_perm(entry, 0600);
    archive_entry_set_mtime(entry, time(NULL), 0);
    archive_entry_set_size(entry, (la_int64_t)size);
    bool ok =
        archive_write_header(packer->archive, entry) == ARCHIVE_OK || fail_writing(packer, error);
    archive_entry_free(entry);
    for (size_t i = 0; ok && i < from.piece_count; i++)
        ok = add_piece(packer, &from, from.pieces[i], error);
    return ok;
}

static bool add_if_present(struct packer *packer, const char *name, const char *path,
                           struct error *error)
{
    if (!path || access(path, F_OK) != 0)
        return true;
    struct file_piece whole = {.fd = file_open_regular(path)};
    if (whole.fd < 0)
        return FAIL(error, ERROR_INPUT, "%s: not a file that you may read", path);
    whole.size = (uint64_t)lseek(whole.fd, 0, SEEK_END);
    bool ok = add_member(packer, name, (struct contents){path, &whole, 1, NULL}, error);
    close(whole.fd);
    return ok;
}

static bool add_recording(struct packer *packer, struct error *error)
{
    const struct perf_file *file = packer->machine->file;
    struct perf_copy *copy = packer->packing->recording;
    bool ok = add_if_present(packer, ARCHIVE_RECORDING "/kcore_dir/kallsyms", file->kcore_kallsyms,
                             error) &&
              add_if_present(packer, ARCHIVE_RECORDING "/kcore_dir/kcore", file->kcore, error);
    for (size_t i = 0; ok && i < perf_copy_file_count(copy); i++) {
        struct member_name name = {ARCHIVE_RECORDING};
        if (file->is_directory && i)
            snprintf(name.text, sizeof name.text, ARCHIVE_RECORDING "/data.%zu", i - 1);
        else if (file->is_directory)
            name = (struct member_name){ARCHIVE_RECORDING "/data"};
        file_pieces pieces = {0};
        ok = perf_copy_pieces(copy, i, &pieces, error) &&
             add_member(packer, name.text,
                        (struct contents){file->path, pieces.items, pieces.count, NULL}, error);
        VEC_FREE(&pieces);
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
                    const struct elf_file *file, const char *suffix, struct error *error)
{
    struct packing *packing = packer->packing;
    if (!file)
        return true;
    struct file_piece whole = {file->fd, 0, file->size};
    const char *path = file->path ? file->path : packer->machine->file->path;
    return add_keyed(
        packer, identity, suffix, (struct contents){path, &whole, 1, file->image},
        strcmp(suffix, MEMBER_BINARY) == 0 ? &packing->binaries : &packing->debug_files, error);
}

static bool add_split_files(struct packer *packer, struct binary *binary, struct debug_data *data,
                            struct error *error)
{
    bool ok = true;
    Dwarf_Die top;
    for (Dwarf_CU *unit = NULL;
         ok && dwarf_get_units(data->dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
        if (!top.addr || !split_file_name(&top))
            continue;
        const struct elf_file *package = split_package_with(&data->split, &top);
        struct binary_identity key;
        struct elf_file *own = package ? NULL : split_own_file(&data->split, &top, &key);
        if (!package && !own && !binary->left_out)
            binary->left_out = split_file_name(&top);
        ok = add_elf(packer, &binary->identity, package, MEMBER_PACKAGE, error) &&
             add_elf(packer, &key, own, MEMBER_SPLIT, error);
        elf_file_close(own);
    }
    return ok;
}

static bool add_binary(struct packer *packer, struct binary *binary, struct error *error)
{
    binary_mark_needed(binary);
    const struct elf_file *file = binary_file(binary);
    if (!file)
        return true;
    if (binary->unlinked)
        return add_elf(packer, &binary->identity, binary->unlinked, MEMBER_DEBUG, error);
    if (!add_elf(packer, &binary->identity, file, file->has_code ? MEMBER_BINARY : MEMBER_DEBUG,
                 error) ||
        !add_elf(packer, &binary->identity, binary_debug_file(binary), MEMBER_DEBUG, error))
        return false;
    struct debug_data *data = binary_debug_data(binary);
    if (data && debug_data_lacks_supplement(data))
        binary->left_out = data->supplement_name;
    return !data ||
           (add_elf(packer, &data->supplement_key, data->supplement_file, MEMBER_DEBUG, error) &&
            add_split_files(packer, binary, data, error));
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

/* The timer's recordings name their own functions, and have data only where there is code. */
static bool needs_kallsyms(struct kernel *kernel)
{
    bool lacks_file = !binary_file(kernel->vmlinux);
    VEC_EACH (module, &kernel->modules)
        lacks_file |= !binary_file(*module);
    VEC_EACH (event, &kernel->file->events)
        if (event->attr.type != PERF_TYPE_SOFTWARE)
            return true;
    return !kernel->kept.functions.count || (kernel->kept.has_code && lacks_file);
}

static bool add_kernel(struct packer *packer, struct error *error)
{
    struct kernel *kernel = &packer->machine->kernel;
    if (!kernel->vmlinux || !records_kernel(packer->machine->file))
        return true;
    if (needs_kallsyms(kernel))
        kernel_require_symbols(kernel);
    struct buffer text = {0};
    struct error ignored;
    bool ok = add_binary(packer, kernel->vmlinux, error);
    VEC_EACH (module, &kernel->modules)
        ok = ok && add_binary(packer, *module, error);
    if (ok && needs_kallsyms(kernel) && kernel_kallsyms_text(kernel, &text, &ignored))
        ok = add_keyed(
            packer, &kernel->vmlinux->identity, MEMBER_KALLSYMS,
            (struct contents){NULL, &(struct file_piece){.size = text.size}, 1, text.bytes},
            &packer->packing->debug_files, error);
    buffer_free(&text);
    return ok;
}

static bool add_jit_names(struct packer *packer, struct error *error)
{
    const struct jit_names *names = &packer->machine->jit_names;
    if (!names->are_from_outside || !names->entries.count)
        return true;
    struct buffer text = {0};
    VEC_EACH (entry, &names->entries)
        jit_names_encode(&text, &entry->name);
    struct file_piece whole = {.size = text.size};
    bool ok =
        (!text.failed || FAIL_MEMORY(error)) &&
        add_member(packer, MEMBER_JIT_NAMES, (struct contents){NULL, &whole, 1, text.bytes}, error);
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
    ok = ok && add_recording(packer, error) && add_jit_names(packer, error) &&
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
    return ok;
}
