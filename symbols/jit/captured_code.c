#include "symbols/jit/captured_code.h"

#include "base/search.h"

#include <stdlib.h>

enum {
    MOST_CACHED_PAGES = 8192,
    ENTRY_HEADER_SIZE = 24,
    ENTRY_SIZE = ENTRY_HEADER_SIZE + CODE_PAGE_SIZE,
};

void captured_code_encode(struct buffer *out, uint32_t pid, uint64_t time, uint32_t doubt,
                          uint64_t address, const uint8_t page[CODE_PAGE_SIZE])
{
    buffer_u32(out, pid);
    buffer_u32(out, doubt);
    buffer_u64(out, time);
    buffer_u64(out, address);
    buffer_append(out, page, CODE_PAGE_SIZE);
}

static int by_place_and_time(const struct code_page *a, const struct code_page *b)
{
    if (a->pid != b->pid)
        return compare_u64(a->pid, b->pid);
    if (a->address != b->address)
        return compare_u64(a->address, b->address);
    return compare_u64(a->time, b->time);
}

static int page_order(const void *left, const void *right)
{
    const struct code_page *a = left, *b = right;
    int order = by_place_and_time(a, b);
    return order ? order
                 : compare_u64(a->part->position + a->offset, b->part->position + b->offset);
}

static bool index_part(struct captured_code *code, const struct own_part *part, struct error *error)
{
    for (uint64_t offset = 0; part->size - offset >= ENTRY_SIZE; offset += ENTRY_SIZE) {
        uint8_t bytes[ENTRY_HEADER_SIZE];
        if (!perf_file_read_part(code->file, part, offset, bytes, sizeof bytes, error))
            return false;
        struct cursor header = cursor_over(bytes, sizeof bytes);
        header.swap = code->file->is_foreign_order;
        struct code_page page = {.part = part, .offset = offset + ENTRY_HEADER_SIZE};
        page.pid = cursor_u32(&header);
        page.doubt = cursor_u32(&header);
        page.time = cursor_u64(&header);
        page.address = cursor_u64(&header);
        if (!VEC_PUSH(&code->pages, page))
            return FAIL_MEMORY(error);
    }
    return true;
}

bool captured_code_load(struct captured_code *code, const struct perf_file *file,
                        struct warnings *warnings, struct error *error)
{
    code->file = file;
    for (const struct own_part *part = NULL; (part = perf_file_part(file, PART_CODE, part));) {
        if (part->version != CAPTURED_CODE_VERSION)
            warnings_add(warnings, "%s: its JIT code needs a newer auxc2c, and was left out.",
                         file->path);
        else if (!index_part(code, part, error))
            return false;
    }
    VEC_SORT(&code->pages, page_order);
    return true;
}

void captured_code_free(struct captured_code *code)
{
    VEC_EACH (page, &code->pages)
        free(atomic_load(&page->cached));
    VEC_FREE(&code->pages);
}

static struct code_page *find_page(const struct captured_code *code, uint32_t pid, uint64_t time,
                                   uint64_t address)
{
    struct code_page wanted = {.pid = pid,
                               .address = address - address % CODE_PAGE_SIZE,
                               .time = time ? time : UINT64_MAX};
    size_t low = 0;
    SEARCH_PAST(low, code->pages.count, by_place_and_time(&code->pages.items[low], &wanted) <= 0);
    struct code_page *page = low ? &code->pages.items[low - 1] : NULL;
    return page && page->pid == pid && page->address == wanted.address ? page : NULL;
}

static const uint8_t *cached_bytes(struct captured_code *code, struct code_page *page)
{
    uint8_t *bytes = atomic_load(&page->cached);
    if (bytes || atomic_load(&code->cached_count) >= MOST_CACHED_PAGES)
        return bytes;
    struct error ignored;
    uint8_t *fresh = malloc(CODE_PAGE_SIZE);
    if (fresh &&
        perf_file_read_part(code->file, page->part, page->offset, fresh, CODE_PAGE_SIZE,
                            &ignored) &&
        atomic_compare_exchange_strong(&page->cached, &bytes, fresh)) {
        atomic_fetch_add(&code->cached_count, 1);
        return fresh;
    }
    free(fresh);
    return bytes;
}

static bool read_page(struct captured_code *code, struct code_page *page, size_t from,
                      uint8_t *bytes, size_t size)
{
    const uint8_t *cached = cached_bytes(code, page);
    struct error ignored;
    if (cached)
        memcpy(bytes, cached + from, size);
    return cached ||
           perf_file_read_part(code->file, page->part, page->offset + from, bytes, size, &ignored);
}

/* A run of one byte is the filler that new code is written over, and was never executed. */
static bool is_filler(const uint8_t page[CODE_PAGE_SIZE], size_t at)
{
    return (at && page[at - 1] == page[at]) ||
           (at + 1 < CODE_PAGE_SIZE && page[at + 1] == page[at]);
}

/* How many of these bytes of the page were surely there at `time`. */
static size_t sure_size(struct captured_code *code, struct code_page *page, uint64_t time,
                        size_t from, const uint8_t *bytes, size_t size)
{
    if (page->doubt == CODE_ABANDONED)
        return 0;
    if (!time || (time - page->time) / 1000 >= page->doubt || page == code->pages.items)
        return size;
    struct code_page *before = page - 1;
    uint8_t old[CODE_PAGE_SIZE];
    if (before->pid != page->pid || before->address != page->address ||
        !read_page(code, before, 0, old, sizeof old))
        return size;
    size_t sure = 0;
    while (sure < size && (bytes[sure] == old[from + sure] || is_filler(old, from + sure)))
        sure++;
    return sure;
}

size_t captured_code_read(struct captured_code *code, uint32_t pid, uint64_t time, uint64_t address,
                          uint8_t *bytes, size_t size)
{
    size_t done = 0;
    for (struct code_page *page;
         done < size && (page = find_page(code, pid, time, address + done));) {
        size_t within = (address + done) % CODE_PAGE_SIZE;
        size_t step = min_u64(size - done, CODE_PAGE_SIZE - within);
        if (!read_page(code, page, within, bytes + done, step))
            break;
        size_t sure = sure_size(code, page, time, within, bytes + done, step);
        done += sure;
        if (sure < step)
            break;
    }
    return done;
}
