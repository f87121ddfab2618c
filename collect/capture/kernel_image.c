#include "collect/capture/kernel_image.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "symbols/binary/build_id.h"

#define KERNEL_NAME "[kernel.kallsyms]"

/* `line_end` is like " _text\n". Gives 0 if the symbol is missing or its address is hidden. */
static uint64_t symbol_address(const char *symbols, const char *line_end)
{
    const char *at = strstr(symbols, line_end);
    while (at && at > symbols && at[-1] != '\n')
        at--;
    return at ? strtoull(at, NULL, 16) : 0;
}

static bool write_mapping(struct perf_writer *writer, struct mmap_record mapping,
                          struct error *error)
{
    mapping.protection = PROT_READ | PROT_EXEC;
    struct sideband_record record = {
        .type = RECORD_MMAP, .misc = PERF_RECORD_MISC_KERNEL, .pid = UNKNOWN_ID, .mmap = mapping};
    return perf_writer_sideband(writer, &record, error);
}

/* A line reads "name size users dependants state address". */
static bool write_modules(char *modules, struct perf_writer *writer, struct error *error)
{
    struct buffer name = {0};
    bool ok = true;
    for (const char *line; ok && (line = text_next_line(&modules));) {
        size_t length = strcspn(line, " ");
        const char *address = strstr(line, " 0x");
        buffer_truncate(&name, 0);
        buffer_printf(&name, "[%.*s]", (int)length, line);
        struct mmap_record mapping = {.start = address ? strtoull(address, NULL, 16) : 0,
                                      .length = strtoull(line + length, NULL, 10),
                                      .path = buffer_text(&name)};
        ok = !mapping.start || write_mapping(writer, mapping, error);
    }
    buffer_free(&name);
    return ok;
}

bool kernel_image_describe(const struct system *system, struct perf_writer *writer,
                           struct warnings *warnings, struct error *error)
{
    struct buffer text = {0};
    read_text(&text, "%s/kallsyms", system->procfs);
    buffer_puts(&text, "\n");
    uint64_t start = symbol_address(buffer_text(&text), " _text\n");
    const char *path = start ? KERNEL_NAME "_text" : KERNEL_NAME "_stext";
    if (!start)
        start = symbol_address(buffer_text(&text), " _stext\n");
    /* Without its data symbols, the kernel's end is known only for its code. */
    uint64_t end = max_u64(symbol_address(buffer_text(&text), " _end\n"),
                           symbol_address(buffer_text(&text), " _etext\n"));
    bool ok = true;
    if (start && end > start) {
        struct mmap_record image = {
            .start = start, .length = end - start, .file_offset = start, .path = path};
        ok = write_mapping(writer, image, error);
        if (ok && read_text(&text, "%s/modules", system->procfs) && text.size)
            ok = write_modules(text.bytes, writer, error);
    } else {
        warnings_add(warnings, "The kernel hides its addresses, so its code and data have no "
                               "names. Record as root, with kernel.kptr_restrict below 2.");
    }
    buffer_free(&text);
    return ok;
}

bool kernel_image_identify(struct arena *arena, struct perf_features *features)
{
    struct build_id id;
    if (!build_id_of_running_kernel(&id))
        return true;
    size_t count = features->build_ids.count;
    struct build_id_entry *entries = arena_array(arena, count + 1, sizeof *entries);
    if (!entries)
        return false;
    for (size_t i = 0; i < count; i++)
        entries[i] = features->build_ids.items[i];
    entries[count] = (struct build_id_entry){id, true, KERNEL_NAME};
    features->build_ids.items = entries;
    features->build_ids.count = count + 1;
    return true;
}
