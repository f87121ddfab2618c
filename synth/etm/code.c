#include "synth/etm/snapshot.h"
#include "synth/etm/state.h"

void etm_code_reset(struct etm_code *code, const struct etm_trace *trace)
{
    code->trace = trace;
    for (size_t i = 0; i < ETM_CODE_PAGES; i++)
        code->pages[i].is_filled = false;
}

/* NULL unless the whole page is code from a file, which stays the same while it is mapped. */
static const uint8_t *page_at(struct etm_code *code, uint32_t pid, uint64_t time, uint64_t address)
{
    struct etm_code_page *page = &code->pages[address / ETM_CODE_PAGE % ETM_CODE_PAGES];
    if (page->is_filled && page->address == address && page->pid == pid &&
        time >= page->first_time && time <= page->last_time)
        return page->bytes;
    const struct recording *recording = code->trace->recording;
    struct memory_span span;
    machine_span(recording->machine, pid, time, address, &span);
    if (!span.mapping || !span.mapping->binary || span.last_address - address < ETM_CODE_PAGE - 1 ||
        (span.mapping->kind == MAPPING_KERNEL && recording->file->record_counts[RECORD_TEXT_POKE]))
        return NULL;
    page->address = address;
    page->pid = pid;
    page->first_time = time ? max_u64(span.first_time, 1) : 0;
    page->last_time = time ? span.last_time : 0;
    page->is_filled = machine_read_code(recording->machine, pid, time, address, page->bytes,
                                        ETM_CODE_PAGE) == ETM_CODE_PAGE;
    return page->is_filled ? page->bytes : NULL;
}

static size_t read_some(struct etm_code *code, const struct flow_context *who, struct etm_view view,
                        uint64_t address, uint8_t *bytes, size_t size)
{
    const struct etm_trace *trace = code->trace;
    if (trace->snapshot)
        return etm_snapshot_read_code(trace->snapshot, who->cpu, view.spaces, address, bytes, size);
    uint64_t time = view.time;
    size_t within = address % ETM_CODE_PAGE;
    const uint8_t *page = page_at(code, who->pid, time, address - within);
    if (page) {
        size = min_u64(size, ETM_CODE_PAGE - within);
        memcpy(bytes, page + within, size);
        return size;
    }
    struct machine *machine = trace->recording->machine;
    size_t got = machine_read_code(machine, who->pid, time, address, bytes, size);
    /* Times lag behind, and so may fall before the mapping of code that has plainly run. */
    if (!got && time != code->closing_time)
        got = machine_read_code(machine, who->pid, code->closing_time, address, bytes, size);
    return got;
}

size_t etm_code_read(struct etm_code *code, const struct flow_context *who, struct etm_view view,
                     uint64_t address, uint8_t *bytes, size_t size)
{
    size = min_u64(size, UINT64_MAX - address);
    size_t done = 0;
    for (size_t got = 1; got && done < size; done += got)
        got = read_some(code, who, view, address + done, bytes + done, size - done);
    return done;
}
