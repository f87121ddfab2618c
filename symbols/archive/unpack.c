/*
 * Every member is written to a nameless file, and then filed by what it holds. Its own name
 * gives at most a number, which is parsed and printed anew; links and devices are passed over.
 */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"
#include "symbols/archive/archive.h"
#include "symbols/binary/locator.h"
#include "symbols/jit/jit_names.h"

#define HEX_DIGITS "0123456789abcdef"
#define FOLDER_NAME "the folder for unpacking (TMPDIR)"
#define ALWAYS_ALLOWED_BYTES (UINT64_C(64) << 20)

enum {
    BLOCK_SIZE = 1 << 16,
    MOST_MEMBERS = 1 << 18,
    TAR_BLOCK = 512,
};

struct unpacker {
    const char *path; /* for messages */
    struct member_set *unpacked;
    const struct progress *progress;
    uint64_t packed_size, packed_done;
    uint64_t bytes, members;
};

static bool is_recording(int fd)
{
    char start[8];
    return pread(fd, start, sizeof start, 0) == sizeof start &&
           starts_like_recording(start, sizeof start);
}

/* NULL without memory. */
static struct archive *new_reader(void)
{
    struct archive *archive = archive_read_new();
    if (!archive)
        return NULL;
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_raw(archive);
    return archive;
}

/* A file that libarchive takes up and then fails on is a damaged one, which unpacking will say. */
static bool is_packed(int fd)
{
    if (is_recording(fd) || lseek(fd, 0, SEEK_END) <= 0 || lseek(fd, 0, SEEK_SET) != 0)
        return false;
    struct archive *archive = new_reader();
    if (!archive)
        return false;
    struct archive_entry *entry;
    bool packed = archive_read_open_fd(archive, fd, BLOCK_SIZE) != ARCHIVE_OK ||
                  archive_filter_count(archive) > 1 ||
                  (archive_read_next_header(archive, &entry) != ARCHIVE_EOF &&
                   archive_format(archive) != ARCHIVE_FORMAT_RAW);
    archive_read_free(archive);
    return packed;
}

bool is_packed_file(const char *path)
{
    int fd = file_open_regular(path);
    if (fd < 0)
        return false;
    bool packed = is_packed(fd);
    close(fd);
    return packed;
}

bool may_hold_recording(const char *path)
{
    int fd = file_open_regular(path);
    if (fd < 0)
        return false;
    bool may = is_recording(fd) || is_packed(fd);
    close(fd);
    return may;
}

/* Reads a key as member_key_of writes it, and gives what follows it; or NULL. */
static const char *parse_key(const char *text, struct member_key *key)
{
    const char *prefix = text_starts_with(text, "content-") ? "content-"
                         : text_starts_with(text, "path-")  ? "path-"
                                                            : "";
    text += strlen(prefix);
    struct build_id number = {0};
    size_t digits = strspn(text, HEX_DIGITS);
    if (digits == 0 || digits % 2 || digits > 2 * sizeof number.bytes || (*prefix && digits != 16))
        return NULL;
    for (; number.size < digits / 2; text += 2)
        number.bytes[number.size++] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    snprintf(key->text, sizeof key->text, "%s%s", prefix, build_id_text(&number).hex);
    return text;
}

static bool place_by_key(const char *name, struct member_name *place)
{
    static const char *const suffixes[] = {MEMBER_BINARY, MEMBER_DEBUG, MEMBER_SPLIT,
                                           MEMBER_PACKAGE, MEMBER_KALLSYMS};
    static const char perf_kernel[] = "[kernel.kallsyms]/";
    struct member_key key;
    const char *rest = NULL;
    if (strcmp(name, MEMBER_JIT_NAMES) == 0)
        return snprintf(place->text, sizeof place->text, MEMBER_JIT_NAMES) > 0;
    if (text_starts_with(name, ARCHIVE_BINARIES))
        rest = parse_key(name + strlen(ARCHIVE_BINARIES), &key);
    else if (text_starts_with(name, perf_kernel) &&
             (rest = parse_key(name + strlen(perf_kernel), &key)))
        rest = !*rest || strcmp(rest, "/kallsyms") == 0 ? MEMBER_KALLSYMS : NULL;
    for (size_t i = 0; rest && i < COUNT_OF(suffixes); i++)
        if (strcmp(rest, suffixes[i]) == 0)
            return snprintf(place->text, sizeof place->text, "%s%s", key.text, suffixes[i]) > 0;
    return false;
}

static bool place_in_directory(const char *name, struct member_name *place)
{
    static const char *const fixed[] = {"data", "kcore_dir/kallsyms", "kcore_dir/kcore"};
    if (!text_starts_with(name, ARCHIVE_RECORDING "/"))
        return false;
    name += sizeof ARCHIVE_RECORDING;
    uint64_t number;
    place->text[0] = '\0';
    if (text_starts_with(name, "data.") && text_to_u64(name + strlen("data."), &number))
        snprintf(place->text, sizeof place->text, ARCHIVE_RECORDING "/data.%" PRIu64, number);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (strcmp(name, fixed[i]) == 0)
            snprintf(place->text, sizeof place->text, ARCHIVE_RECORDING "/%s", fixed[i]);
    return place->text[0];
}

static bool place_by_contents(int fd, struct member_name *place)
{
    if (is_recording(fd))
        return snprintf(place->text, sizeof place->text, ARCHIVE_RECORDING) > 0;
    struct elf_file *file = elf_file_from_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    bool identified = file && file->id.size;
    if (identified)
        snprintf(place->text, sizeof place->text, "%s%s", build_id_text(&file->id).hex,
                 file->has_code && !file->has_dwarf ? MEMBER_BINARY : MEMBER_DEBUG);
    elf_file_close(file);
    return identified;
}

static bool fail_damaged(const struct unpacker *unpacker, struct archive *archive,
                         struct error *error)
{
    const char *cause = archive_error_string(archive);
    return FAIL(error, ERROR_INPUT, "%s: cannot be unpacked (%s); was it copied whole?",
                unpacker->path, cause ? cause : "it is damaged");
}

static bool count_bytes(struct unpacker *unpacker, uint64_t bytes, struct error *error)
{
    uint64_t limit =
        min_u64(LIMIT_UNPACKED_BYTES,
                ALWAYS_ALLOWED_BYTES +
                    min_u64(unpacker->packed_size, LIMIT_UNPACKED_BYTES) * LIMIT_UNPACK_RATIO);
    unpacker->bytes = add_saturating(unpacker->bytes, bytes);
    if (unpacker->members > MOST_MEMBERS)
        return FAIL(error, ERROR_LIMIT,
                    "%s: holds more than %d files; if you trust it, unpack it with tar and use "
                    "--symfs",
                    unpacker->path, MOST_MEMBERS);
    if (unpacker->bytes > limit)
        return FAIL(error, ERROR_LIMIT,
                    "%s: unpacks to more than %" PRIu64 " MiB, far more than its size suggests; if "
                    "you trust it, unpack it with tar and use --symfs",
                    unpacker->path, limit >> 20);
    return progress_update(unpacker->progress, "unpacking", unpacker->packed_done,
                           unpacker->packed_size, error);
}

/* Without a file to copy to, only counts. */
static bool copy_member(struct unpacker *unpacker, struct archive *archive, bool nested, int fd,
                        struct error *error)
{
    char block[BLOCK_SIZE];
    for (;;) {
        la_ssize_t got = archive_read_data(archive, block, sizeof block);
        if (got <= 0)
            return got == 0 || fail_damaged(unpacker, archive, error);
        if (!nested)
            unpacker->packed_done = (uint64_t)archive_filter_bytes(archive, -1);
        if (!count_bytes(unpacker, (uint64_t)got, error) ||
            (fd >= 0 && !file_write_all(fd, FOLDER_NAME, block, (size_t)got, error)))
            return false;
    }
}

static bool unpack_file(struct unpacker *unpacker, int fd, bool nested, struct error *error);

/* Most members of a foreign archive are of no use, and making a file of each takes long. */
static bool may_be_of_use(const char *name, const char *start, size_t size)
{
    struct member_name place;
    return place_by_key(name, &place) || place_in_directory(name, &place) ||
           starts_like_recording(start, size) ||
           (size >= sizeof(Elf32_Ehdr) && memcmp(start, ELFMAG, SELFMAG) == 0) ||
           (size && strstr(name, ".tar"));
}

static bool unpack_member(struct unpacker *unpacker, struct archive *archive,
                          struct archive_entry *entry, bool nested, struct error *error)
{
    const char *name = archive_entry_pathname(entry);
    name = !name ? "" : text_starts_with(name, "./") ? name + 2 : name;
    char start[sizeof(Elf32_Ehdr)];
    la_ssize_t got = archive_read_data(archive, start, sizeof start);
    if (got < 0)
        return fail_damaged(unpacker, archive, error);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) ||
        !may_be_of_use(name, start, (size_t)got))
        return copy_member(unpacker, archive, nested, -1, error);
    int fd = temporary_file_create(error);
    if (fd < 0)
        return false;
    bool ok = file_write_all(fd, FOLDER_NAME, start, (size_t)got, error) &&
              copy_member(unpacker, archive, nested, fd, error);
    struct member_name place;
    if (ok && (place_by_key(name, &place) || place_in_directory(name, &place) ||
               place_by_contents(fd, &place)))
        return members_add(unpacker->unpacked, place.text, fd,
                           text_starts_with(place.text, ARCHIVE_RECORDING), error);
    if (ok && !nested && strstr(name, ".tar") && is_packed(fd))
        ok = lseek(fd, 0, SEEK_SET) == 0 && unpack_file(unpacker, fd, true, error);
    close(fd);
    return ok;
}

static bool unpack_file(struct unpacker *unpacker, int fd, bool nested, struct error *error)
{
    struct archive *archive = new_reader();
    if (!archive)
        return FAIL_MEMORY(error);
    bool ok = archive_read_open_fd(archive, fd, BLOCK_SIZE) == ARCHIVE_OK ||
              fail_damaged(unpacker, archive, error);
    while (ok) {
        struct archive_entry *entry;
        int status = archive_read_next_header(archive, &entry);
        if (status == ARCHIVE_EOF)
            break;
        unpacker->members++;
        unpacker->unpacked->is_tar |= archive_format(archive) != ARCHIVE_FORMAT_RAW;
        ok = (status == ARCHIVE_OK || status == ARCHIVE_WARN ||
              fail_damaged(unpacker, archive, error)) &&
             count_bytes(unpacker, TAR_BLOCK, error) &&
             unpack_member(unpacker, archive, entry, nested, error);
    }
    archive_read_free(archive);
    return ok;
}

static bool unpack(const char *path, const char *name, struct member_set **members,
                   const struct progress *progress, struct error *error)
{
    if (!(*members = members_create()))
        return FAIL_MEMORY(error);
    struct unpacker unpacker = {.path = name, .unpacked = *members, .progress = progress};
    int fd = file_open_regular(path);
    struct stat status;
    bool ok = (fd >= 0 && fstat(fd, &status) == 0) || FAIL_ERRNO(error, "%s: cannot open", name);
    if (ok) {
        unpacker.packed_size = (uint64_t)status.st_size;
        ok = unpack_file(&unpacker, fd, false, error);
    }
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool list_files(const struct member_set *members, struct recording_files *files)
{
    int fd = members_descriptor(members, ARCHIVE_RECORDING);
    if (fd >= 0)
        return VEC_PUSH(&files->descriptors, fd);
    files->is_directory = true;
    files->kcore = members_descriptor(members, ARCHIVE_RECORDING "/kcore_dir/kcore");
    files->kallsyms = members_descriptor(members, ARCHIVE_RECORDING "/kcore_dir/kallsyms");
    struct member_name name = {ARCHIVE_RECORDING "/data"};
    for (unsigned number = 0; (fd = members_descriptor(members, name.text)) >= 0; number++) {
        if (!VEC_PUSH(&files->descriptors, fd))
            return false;
        snprintf(name.text, sizeof name.text, ARCHIVE_RECORDING "/data.%u", number);
    }
    return true;
}

struct perf_file *open_packed_recording(const char *path, const char *name,
                                        struct member_set **members,
                                        const struct progress *progress, struct warnings *warnings,
                                        struct error *error)
{
    if (!unpack(path, name, members, progress, error))
        return NULL;
    struct recording_files files = {.kcore = -1, .kallsyms = -1};
    struct perf_file *file = NULL;
    if (!list_files(*members, &files))
        error_set_memory(error);
    else if (files.descriptors.count)
        file = perf_file_open_files(&files, name, progress, warnings, error);
    else
        error_set(error, ERROR_INPUT,
                  "%s: holds no recording. If 'perf archive' made it, keep it beside the perf.data "
                  "it was made from, and name that with -i",
                  name);
    VEC_FREE(&files.descriptors);
    return file;
}

bool unpack_symbols_beside(const char *path, struct member_set **members,
                           const struct progress *progress, struct warnings *warnings,
                           struct error *error)
{
    char *tarball;
    if (asprintf(&tarball, "%s.tar.bz2", path) < 0)
        return FAIL_MEMORY(error);
    bool ok = !is_packed_file(tarball) || unpack(tarball, tarball, members, progress, error);
    free(tarball);
    if (!ok && error->kind != ERROR_CANCELLED)
        warnings_add(warnings, "%s", error->message);
    return ok || error->kind != ERROR_CANCELLED;
}
