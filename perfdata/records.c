#include "perfdata/records.h"

#include <stdlib.h>

bool perf_file_visit(const struct perf_file *file, record_visitor *visit, void *context,
                     struct error *error)
{
    uint8_t *bytes = malloc(PERF_CHUNK_CAPACITY);
    bool ok = bytes || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < file->chunks.count; i++) {
        const struct perf_chunk *chunk = &file->chunks.items[i];
        struct cursor in = cursor_over(bytes, chunk->size);
        struct perf_record record;
        ok = perf_file_read(file, chunk->stream, chunk->position, bytes, chunk->size, error);
        while (ok && perf_record_next(&in, &record))
            ok = visit(context, &record, chunk->stream,
                       chunk->position + (uint64_t)(record.bytes - bytes), error);
    }
    free(bytes);
    return ok;
}
