#include "symbols/binary/mini_debug_info.h"

#include <archive.h>

enum {
    FREE_BYTES = 1 << 20,
    MOST_EXPANSION = 200,
    BLOCK_SIZE = 1 << 16,
};

static struct elf_file *unpack(const void *packed, size_t size)
{
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    struct buffer image = {0};
    la_ssize_t got = archive && archive_read_support_filter_xz(archive) == ARCHIVE_OK &&
                     archive_read_support_format_raw(archive) == ARCHIVE_OK &&
                     archive_read_open_memory(archive, packed, size) == ARCHIVE_OK &&
                     archive_read_next_header(archive, &entry) == ARCHIVE_OK;
    char block[BLOCK_SIZE];
    while (got > 0 && !image.failed && image.size <= FREE_BYTES + (uint64_t)size * MOST_EXPANSION &&
           (got = archive_read_data(archive, block, sizeof block)) > 0)
        buffer_append(&image, block, (size_t)got);
    struct elf_file *file = got == 0 ? elf_file_from_image(image.bytes, image.size) : NULL;
    archive_read_free(archive);
    buffer_free(&image);
    return file;
}

struct elf_file *mini_debug_info_open(const struct elf_file *file)
{
    Elf *elf = elf_file_begin(file);
    GElf_Shdr header;
    const Elf_Data *data = elf_rawdata(elf_section_named(elf, ".gnu_debugdata", &header), NULL);
    struct elf_file *inner = data && data->d_buf ? unpack(data->d_buf, data->d_size) : NULL;
    elf_end(elf);
    return inner;
}
