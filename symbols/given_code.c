#include "symbols/given_code.h"

#include <unistd.h>

static size_t read_part(const given_code_list *list, uint64_t address, uint8_t *bytes, size_t size)
{
    for (size_t i = list->count; i--;) {
        const struct given_code *code = &list->items[i];
        uint64_t offset = address - code->start;
        if (offset < code->size) {
            ssize_t got = pread(code->fd, bytes, min_u64(size, code->size - offset),
                                (off_t)(code->file_offset + offset));
            return got < 0 ? 0 : (size_t)got;
        }
        if (code->start > address)
            size = min_u64(size, code->start - address);
    }
    return 0;
}

size_t given_code_read(const given_code_list *list, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    for (size_t got = 1; got && done < size; done += got)
        got = read_part(list, address + done, bytes + done, size - done);
    return done;
}

void given_code_free(given_code_list *list)
{
    VEC_EACH (code, list)
        close(code->fd);
    VEC_FREE(list);
}
