/*
 * libipt_blocks FILE: the plain way to decode a one-thread Intel PT recording, for comparison.
 * Runs libipt's block decoder over the whole trace and prints how many instructions it found.
 */
#include <stdio.h>

#ifdef HAVE_LIBIPT
#include <intel-pt.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "perfdata/file.h"

static bool read_trace(const struct perf_file *file, struct buffer *trace, struct error *error)
{
    VEC_EACH (aux, &file->aux_buffers) {
        void *bytes = buffer_extend(trace, aux->size);
        if (!(bytes || FAIL_MEMORY(error)) ||
            !perf_file_read(file, aux->stream, aux->position, bytes, aux->size, error))
            return false;
    }
    return true;
}

static void add_code(const struct perf_file *file, struct pt_image_section_cache *cache,
                     struct pt_image *image)
{
    VEC_EACH (record, &file->sideband) {
        const struct mmap_record *code = &record->mmap;
        if (record->type != RECORD_MMAP || !(code->protection & PROT_EXEC))
            continue;
        int section =
            pt_iscache_add_file(cache, code->path, code->file_offset, code->length, code->start);
        if (section > 0)
            pt_image_add_cached(image, cache, section, NULL);
    }
}

static uint64_t count_instructions(struct pt_block_decoder *decoder)
{
    uint64_t count = 0;
    for (int status; (status = pt_blk_sync_forward(decoder)) >= 0;) {
        while (status >= 0) {
            struct pt_event event;
            struct pt_block block = {0};
            status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof event)
                                                : pt_blk_next(decoder, &block, sizeof block);
            count += block.ninsn;
        }
    }
    return count;
}

static bool decode(const struct perf_file *file, const struct buffer *trace, struct error *error)
{
    struct pt_config config;
    pt_config_init(&config);
    config.begin = (uint8_t *)trace->bytes;
    config.end = config.begin + trace->size;
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    bool ok = (decoder && cache) || FAIL(error, ERROR_INPUT, "%s holds no trace", file->path);
    if (ok) {
        pt_iscache_set_limit(cache, UINT64_C(1) << 30);
        add_code(file, cache, pt_blk_get_image(decoder));
        printf("%" PRIu64 "\n", count_instructions(decoder));
    }
    pt_blk_free_decoder(decoder);
    pt_iscache_free(cache);
    return ok;
}

int main(int count, char **words)
{
    struct error error = {.message = "usage: libipt_blocks FILE"};
    struct buffer trace = {0};
    struct perf_file *file = count == 2 ? perf_file_open(words[1], NULL, NULL, &error) : NULL;
    bool ok = file && read_trace(file, &trace, &error) && decode(file, &trace, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    buffer_free(&trace);
    perf_file_close(file);
    return !ok;
}
#else
int main(void)
{
    fputs("built without libipt\n", stderr);
    return 1;
}
#endif
