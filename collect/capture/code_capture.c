#include "collect/capture/code_capture.h"

#include "base/hash.h"
#include "collect/capture/runtimes/remote.h"
#include "symbols/jit/captured_code.h"

enum {
    REACH = 1024,         /* the decoder reads the code on both sides of a sample */
    PART_SIZE = 56 << 10, /* with one more page it still fits a note */
    MOST_BYTES = 256 << 20,
    MOST_PAGES = 1 << 20,
    /* A page that has changed this often is left alone once half of the room is used. */
    MANY_VERSIONS = 16,
    LARGEST_FUNCTION = 16 << 20,
};

struct page_key {
    uint64_t pid, address;
};

struct captured_page {
    struct page_key key;
    uint64_t hash;                  /* of the last version */
    uint64_t first_time, last_time; /* of this round's samples */
    uint32_t tid;                   /* of the last of them */
    uint32_t versions;
    bool is_wanted, is_abandoned;
};

void code_capture_init(struct code_capture *capture, const struct system *system,
                       struct perf_writer *writer, struct warnings *warnings)
{
    *capture = (struct code_capture){.system = system,
                                     .writer = writer,
                                     .warnings = warnings,
                                     .pages = TABLE_OF(struct captured_page, struct page_key)};
}

void code_capture_free(struct code_capture *capture)
{
    table_free(&capture->pages);
    VEC_FREE(&capture->wanted);
    buffer_free(&capture->unsent);
}

static uint64_t page_of(uint64_t address)
{
    return address & ~(uint64_t)(CODE_PAGE_SIZE - 1);
}

static bool want_page(struct code_capture *capture, const struct sample_origin *sample,
                      uint64_t address)
{
    struct page_key key = {sample->pid, page_of(address)};
    if (capture->pages.count >= MOST_PAGES && !table_find(&capture->pages, &key)) {
        capture->is_full = true;
        return true;
    }
    struct captured_page *page = table_insert(&capture->pages, &key, NULL);
    if (!page)
        return false;
    if (sample->time >= page->last_time) {
        page->last_time = sample->time;
        page->tid = sample->tid;
    }
    if (page->is_wanted) {
        page->first_time = min_u64(page->first_time, sample->time);
        return true;
    }
    page->is_wanted = true;
    page->first_time = sample->time;
    return VEC_PUSH(&capture->wanted, table_index(&capture->pages, page));
}

bool code_capture_want(struct code_capture *capture, const struct sample_origin *sample)
{
    /* The window is smaller than a page, so its two ends name every page in it. */
    return want_page(capture, sample, sample->ip - REACH) &&
           want_page(capture, sample, sample->ip + REACH);
}

static bool copy_page(struct code_capture *capture, const struct captured_page *page, void *bytes)
{
    struct remote remote = {
        .system = capture->system, .pid = (uint32_t)page->key.pid, .tid = page->tid};
    bool ok = remote_read(&remote, page->key.address, bytes, CODE_PAGE_SIZE);
    capture->was_refused |= remote.was_refused;
    return ok;
}

static void read_page(struct code_capture *capture, struct captured_page *page)
{
    uint8_t bytes[CODE_PAGE_SIZE];
    if (page->is_abandoned || !copy_page(capture, page, bytes))
        return;
    uint64_t hash = hash_bytes(bytes, sizeof bytes);
    if (page->versions && hash == page->hash)
        return;
    uint32_t doubt =
        (uint32_t)min_u64(CODE_ABANDONED - 1, (page->last_time - page->first_time) / 1000 + 1);
    if (capture->captured_bytes >= (page->versions < MANY_VERSIONS ? MOST_BYTES : MOST_BYTES / 2)) {
        capture->is_full = page->is_abandoned = true;
        doubt = CODE_ABANDONED;
        if (!page->versions)
            return;
    }
    page->hash = hash;
    page->versions++;
    capture->captured_bytes += sizeof bytes;
    captured_code_encode(&capture->unsent, (uint32_t)page->key.pid, page->first_time, doubt,
                         page->key.address, bytes);
}

static bool send_part(struct code_capture *capture, struct error *error)
{
    struct buffer *part = &capture->unsent;
    if (part->failed)
        return FAIL_MEMORY(error);
    bool ok =
        !part->size || perf_writer_note_part(capture->writer, PART_CODE, CAPTURED_CODE_VERSION,
                                             part->bytes, part->size, error);
    buffer_truncate(part, 0);
    return ok;
}

bool code_capture_read(struct code_capture *capture, struct error *error)
{
    VEC_EACH (index, &capture->wanted) {
        struct captured_page *page = table_at(&capture->pages, *index);
        page->is_wanted = false;
        read_page(capture, page);
        if (capture->unsent.size >= PART_SIZE && !send_part(capture, error))
            return false;
    }
    capture->wanted.count = 0;
    return send_part(capture, error);
}

void code_capture_warn(const struct code_capture *capture)
{
    if (capture->was_refused)
        warnings_add(capture->warnings,
                     "JIT-compiled code could not be read from its process, so its accesses are "
                     "unknown. Record as root or with CAP_SYS_PTRACE, or launch the program with "
                     "auxc2c instead of attaching.");
    if (capture->is_full)
        warnings_add(capture->warnings,
                     "There was more JIT-compiled code than a recording holds, so later accesses "
                     "by it are unknown. Record a shorter time, or skip the warm-up "
                     "with --delay.");
}

bool code_capture_covers(const struct code_capture *capture, uint32_t pid, uint64_t start,
                         uint64_t size)
{
    uint64_t reach = start - page_of(start) + min_u64(size, LARGEST_FUNCTION);
    for (uint64_t offset = 0; offset < reach; offset += CODE_PAGE_SIZE)
        if (table_find(&capture->pages, &(struct page_key){pid, page_of(start) + offset}))
            return true;
    return false;
}
