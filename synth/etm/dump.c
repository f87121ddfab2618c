/* The packets of an AUX buffer as text, fragment by fragment and unit by unit. */
#include "base/search.h"
#include "synth/etm/state.h"

#ifdef HAVE_OPENCSD

#include <inttypes.h>
#include <stdlib.h>

static void list_piece(const struct etm_trace *trace, const struct etm_piece *piece,
                       struct etm_reader *reader, struct buffer *out)
{
    static const char *const protocols[] = {"ETMv3", "PTM", "ETMv4", "ETE"};
    const struct etm_unit *unit = &trace->units.items[piece->unit];
    const struct etm_fragment *fragment = &trace->fragments.items[piece->fragment];
    buffer_printf(out, ". ... CoreSight %s trace of CPU %u, ", protocols[unit->protocol],
                  unit->cpu);
    if (fragment->format == ETM_RAW)
        buffer_printf(out, "%" PRIu64 " raw bytes\n", fragment->size);
    else
        buffer_printf(out, "id 0x%x in %" PRIu64 " bytes of frames\n", unit->trace_id,
                      fragment->size);
    struct etm_decoder *lister = etm_lister_create(unit, out);
    if (!lister) {
        buffer_puts(out, ".  OpenCSD cannot decode this configuration\n");
        return;
    }
    struct error error;
    for (etm_reader_start(reader, trace, fragment, unit->trace_id); etm_reader_has_more(reader);) {
        if (!etm_reader_next(reader, ETM_WINDOW, &error)) {
            buffer_puts(out, ".  the rest cannot be read\n");
            break;
        }
        etm_decoder_feed(lister, reader->bytes, reader->size);
        if (reader->frames.is_at_barrier) {
            etm_decoder_restart(lister);
            buffer_puts(out, ".  barrier: trace was lost here\n");
        }
    }
    etm_decoder_restart(lister);
    etm_decoder_destroy(lister);
}

/* Orders a piece by where its fragment begins. */
static int place_of(const struct etm_trace *trace, size_t piece, uint32_t file, uint64_t position)
{
    const struct etm_fragment *fragment =
        &trace->fragments.items[trace->pieces.items[piece].fragment];
    const struct etm_extent *extent = &trace->extents.items[fragment->first_extent];
    return extent->file != file ? compare_u64(extent->file, file)
                                : compare_u64(extent->position, position);
}

static int order_by_place(const void *left, const void *right, void *context)
{
    const struct etm_trace *trace = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const struct etm_fragment *other = &trace->fragments.items[trace->pieces.items[b].fragment];
    const struct etm_extent *extent = &trace->extents.items[other->first_extent];
    int order = place_of(trace, a, extent->file, extent->position);
    return order ? order : compare_u64(a, b);
}

bool etm_dump_prepare(struct etm_source *etm)
{
    size_t count = etm->trace.pieces.count;
    etm->pieces_by_place = calloc(count + 1, sizeof *etm->pieces_by_place);
    if (!etm->pieces_by_place)
        return false;
    for (size_t i = 0; i < count; i++)
        etm->pieces_by_place[i] = i;
    qsort_r(etm->pieces_by_place, count, sizeof(size_t), order_by_place, &etm->trace);
    return true;
}

void etm_dump_trace(const struct source *source, const struct aux_buffer *buffer,
                    const uint8_t *bytes, struct buffer *out)
{
    (void)bytes; /* a fragment may go on in the next buffer */
    const struct etm_source *etm = (const struct etm_source *)source;
    const struct etm_trace *trace = &etm->trace;
    const size_t *pieces = etm->pieces_by_place;
    size_t first = 0;
    if (buffer)
        SEARCH_PAST(first, trace->pieces.count,
                    place_of(trace, pieces[first], buffer->stream, buffer->position) < 0);
    struct etm_reader *reader = malloc(sizeof *reader);
    out->failed |= !reader;
    for (size_t i = first; reader && i < trace->pieces.count; i++) {
        if (buffer &&
            place_of(trace, pieces[i], buffer->stream, buffer->position + buffer->size) >= 0)
            break;
        list_piece(trace, &trace->pieces.items[pieces[i]], reader, out);
    }
    free(reader);
}

#endif
