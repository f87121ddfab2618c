#include "collect/capture/kernel_image.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "symbols/binary/build_id.h"

/* Its true end is the last of its symbols, and reading them all would delay the start. */
#define LARGEST_KERNEL (UINT64_C(128) << 20)

typedef VEC(struct mmap_record) image_list;

void kernel_each_symbol(const struct system *system,
                        bool (*take)(void *context, const struct kallsyms_line *symbol),
                        void *context)
{
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s/kallsyms", system->procfs);
    FILE *list = fopen(text, "re");
    if (!list)
        return;
    struct kallsyms_line symbol;
    while (fgets(text, sizeof text, list))
        if (kallsyms_parse_line(text, &symbol) && !take(context, &symbol))
            break;
    fclose(list);
}

bool kernel_build_id(const struct system *system, struct build_id *id)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/kernel/notes", system->sysfs);
    return build_id_of_note_file(path, id);
}

/* Where both are listed, they are neighbours. */
static bool find_start(void *context, const struct kallsyms_line *symbol)
{
    struct mmap_record *image = context;
    bool is_text = strcmp(symbol->name, "_text") == 0;
    if (!is_text && strcmp(symbol->name, "_stext") != 0)
        return !image->path || symbol->address == image->start;
    image->path = is_text ? KERNEL_NAME "_text" : KERNEL_NAME "_stext";
    image->start = image->file_offset = symbol->address;
    return !is_text && image->start;
}

/* A line reads "name size users dependants state address". */
static bool list_modules(char *modules, struct arena *names, image_list *images)
{
    for (const char *line; (line = text_next_line(&modules));) {
        size_t length = strcspn(line, " ");
        const char *address = strstr(line, " 0x");
        struct mmap_record module = {.start = address ? strtoull(address, NULL, 16) : 0,
                                     .length = strtoull(line + length, NULL, 10),
                                     .path = arena_printf(names, "[%.*s]", (int)length, line)};
        if (!module.path || (module.start && !VEC_PUSH(images, module)))
            return false;
    }
    return true;
}

/* A module's size includes its data, which lies elsewhere since Linux 6.4. */
static bool write_mappings(const image_list *images, struct perf_writer *writer,
                           struct error *error)
{
    VEC_EACH (image, images) {
        struct sideband_record record = {.type = RECORD_MMAP,
                                         .misc = PERF_RECORD_MISC_KERNEL,
                                         .pid = UNKNOWN_ID,
                                         .mmap = *image};
        record.mmap.protection = PROT_READ | PROT_EXEC;
        VEC_EACH (other, images)
            if (other->start > image->start)
                record.mmap.length = min_u64(record.mmap.length, other->start - image->start);
        if (!perf_writer_sideband(writer, &record, error))
            return false;
    }
    return true;
}

bool kernel_image_describe(const struct system *system, struct perf_writer *writer,
                           struct warnings *warnings, struct error *error)
{
    struct mmap_record kernel = {.length = LARGEST_KERNEL};
    kernel_each_symbol(system, find_start, &kernel);
    if (!kernel.start) {
        if (warnings)
            warnings_add(warnings, "The kernel hides its addresses, so its code and data have no "
                                   "names. Record as root, with kernel.kptr_restrict below 2.");
        return true;
    }
    /* The list of build-ids comes last, and a killed recorder leaves none. */
    struct build_id id;
    kernel_build_id(system, &id);
    kernel.build_id.size = (uint8_t)min_u64(id.size, sizeof kernel.build_id.bytes);
    memcpy(kernel.build_id.bytes, id.bytes, kernel.build_id.size);
    struct buffer modules = {0};
    struct arena names = {0};
    image_list images = {0};
    bool has_modules = read_text(&modules, "%s/modules", system->procfs) && modules.size;
    bool ok =
        VEC_PUSH(&images, kernel) && (!has_modules || list_modules(modules.bytes, &names, &images));
    ok = ok ? write_mappings(&images, writer, error) : FAIL_MEMORY(error);
    VEC_FREE(&images);
    arena_free(&names);
    buffer_free(&modules);
    return ok;
}
