#include "symbols/binary/build_id.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hash.h"

static size_t unpadded_size(const struct build_id *id)
{
    static const uint8_t zeros[sizeof id->bytes];
    if (id->size < sizeof id->bytes)
        return id->size;
    /* The linkers' other sizes. */
    for (size_t size = 8; size <= 16; size += 8)
        if (memcmp(id->bytes + size, zeros, sizeof id->bytes - size) == 0)
            return size;
    return sizeof id->bytes;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    for (size_t i = 0; i < sizeof a->bytes; i++)
        if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
            return false;
    return !a->size == !b->size;
}

/* Without printf, since this is done for every mapping. */
static void put_hex_byte(char *text, uint8_t byte)
{
    static const char digits[] = "0123456789abcdef";
    text[0] = digits[byte >> 4];
    text[1] = digits[byte & 15];
}

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text text = {"", ""};
    for (size_t i = 0, size = unpadded_size(id); i < size; i++)
        put_hex_byte(text.hex + 2 * i, id->bytes[i]);
    for (size_t i = 0; i < (id->rest_size ? id->size + id->rest_size : unpadded_size(id)); i++)
        put_hex_byte(text.whole + 2 * i, i < id->size ? id->bytes[i] : id->rest[i - id->size]);
    return text;
}

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = (uint8_t)min_u64(size, sizeof id.bytes)};
    if (size)
        memcpy(id.bytes, bytes, id.size);
    id.rest_size = (uint8_t)min_u64(size - id.size, sizeof id.rest);
    if (id.rest_size)
        memcpy(id.rest, (const uint8_t *)bytes + id.size, id.rest_size);
    return id;
}

static bool take_build_id(Elf *elf, struct build_id *id)
{
    const void *bytes = NULL;
    ssize_t size = elf && elf_kind(elf) == ELF_K_ELF ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    *id = build_id_from(bytes, size > 0 ? (size_t)size : 0);
    elf_end(elf);
    return id->size != 0;
}

bool build_id_of_fd(int fd, struct build_id *id)
{
    elf_version(EV_CURRENT);
    return take_build_id(fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL), id);
}

bool build_id_of_file(const char *path, struct build_id *id)
{
    int fd = file_open_regular(path);
    bool found = build_id_of_fd(fd, id);
    if (fd >= 0)
        close(fd);
    return found;
}

bool build_id_of_image(const void *elf, size_t size, struct build_id *id)
{
    /* libelf wants memory that it may write to. */
    char *copy = size ? malloc(size) : NULL;
    if (copy)
        memcpy(copy, elf, size);
    elf_version(EV_CURRENT);
    bool found = take_build_id(copy ? elf_memory(copy, size) : NULL, id);
    free(copy);
    return found;
}

/* From bare ELF notes in this machine's byte order. */
static bool build_id_of_notes(const void *notes, size_t size, struct build_id *id)
{
    *id = (struct build_id){0};
    for (struct cursor in = cursor_over(notes, size); cursor_left(&in);) {
        uint32_t name_size = cursor_u32(&in), body_size = cursor_u32(&in), type = cursor_u32(&in);
        const uint8_t *name = cursor_take(&in, align_up(name_size, 4));
        const uint8_t *body = cursor_take(&in, align_up(body_size, 4));
        if (in.failed)
            break;
        if (type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0) {
            *id = build_id_from(body, body_size);
            break;
        }
    }
    return id->size != 0;
}

bool build_id_of_note_file(const char *path, struct build_id *id)
{
    struct buffer notes = {0};
    struct error ignored;
    bool read = file_slurp(path, 1 << 20, &notes, &ignored);
    bool found = build_id_of_notes(notes.bytes, read ? notes.size : 0, id);
    buffer_free(&notes);
    return found;
}

bool build_id_of_running_kernel(struct build_id *id)
{
    return build_id_of_note_file("/sys/kernel/notes", id);
}

const void *own_vdso(size_t *size)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    /* The section headers come last. */
    *size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
    return *size ? header : NULL;
}

uint64_t content_hash_of_fd(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return 0;
    uint64_t size = (uint64_t)status.st_size, hash = size, words[4096];
    for (uint64_t offset = 0; offset < size; offset += sizeof words) {
        size_t piece = (size_t)min_u64(sizeof words, size - offset);
        struct error ignored;
        words[(piece - 1) / 8] = 0;
        if (!file_read_at(fd, "", offset, words, piece, &ignored))
            return 0;
        for (size_t i = 0; i < (piece + 7) / 8; i++)
            hash = hash_combine(hash, le64toh(words[i]));
    }
    return hash_u64(hash) | 1;
}

void content_hashes_append(struct buffer *part, const char *recorded_path, uint64_t hash)
{
    buffer_printf(part, "%016" PRIx64 " %s", hash, recorded_path);
    buffer_u8(part, 0);
}
