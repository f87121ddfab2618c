#include "collect/capture/kernel_capture.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "base/search.h"
#include "base/text.h"
#include "collect/capture/kernel_image.h"
#include "symbols/binary/build_id.h"
#include "symbols/kernel/kcore.h"
#include "symbols/kernel/kept.h"

enum {
    MOST_ADDRESSES = 1 << 20,
    LARGEST_FUNCTION = 256 << 10,
};

struct known_function {
    uint64_t start, size;
};

/* The nearest symbols around one sampled address that are no nearer to its neighbours. */
struct surroundings {
    uint64_t address;
    uint64_t start, end; /* 0 if there is none */
    const char *name, *module;
    unsigned rank;
    bool is_code;
};

struct symbol_search {
    struct kernel_capture *capture;
    VEC(struct surroundings) places;
    struct kcore kcore;
    uint64_t per_cpu_start, per_cpu_end, cpu_offsets; /* the addresses of these symbols */
    bool wants_cpu_offsets, failed;
};

void kernel_capture_init(struct kernel_capture *capture, const struct system *system)
{
    *capture = (struct kernel_capture){.system = system,
                                       .addresses = TABLE_OF(uint64_t, uint64_t),
                                       .functions = TABLE_OF(struct known_function, uint64_t)};
}

void kernel_capture_free(struct kernel_capture *capture)
{
    table_free(&capture->addresses);
    table_free(&capture->functions);
    buffer_free(&capture->part);
    VEC_FREE(&capture->modules);
    arena_free(&capture->arena);
    kernel_symbols_free(&capture->symbols);
}

bool kernel_capture_want(struct kernel_capture *capture, uint64_t address)
{
    return capture->addresses.count == MOST_ADDRESSES ||
           table_insert(&capture->addresses, &address, NULL);
}

static void note_per_cpu_symbol(struct symbol_search *search, const struct kallsyms_line *symbol)
{
    if (strcmp(symbol->name, "__per_cpu_start") == 0)
        search->per_cpu_start = symbol->address;
    else if (strcmp(symbol->name, "__per_cpu_end") == 0)
        search->per_cpu_end = symbol->address;
    else if (strcmp(symbol->name, "__per_cpu_offset") == 0)
        search->cpu_offsets = symbol->address;
}

/* Of aliases, `__x64_sys_getpid` is global and `__do_sys_getpid` not; `_stext` only marks a place.
 */
static unsigned rank_of(const struct kallsyms_line *symbol)
{
    bool is_marker = text_ends_with(symbol->name, "_start") ||
                     text_ends_with(symbol->name, "_end") || text_ends_with(symbol->name, "text");
    return 2u * is_marker + (symbol->type != 'T');
}

/* The kernel's own symbols come first and in order, so those past every sample can go unread. */
static bool take_symbol(void *context, const struct kallsyms_line *symbol)
{
    struct symbol_search *search = context;
    struct arena *arena = &search->capture->arena;
    size_t next = 0;
    if (search->wants_cpu_offsets)
        note_per_cpu_symbol(search, symbol);
    if (symbol->name[0] == '$')
        return true;
    if (!symbol->address && symbol->type == 'T')
        return false; /* the addresses are hidden */
    SEARCH_PAST(next, search->places.count, search->places.items[next].address < symbol->address);
    struct surroundings *below = next ? &search->places.items[next - 1] : NULL;
    if (below && (!below->end || symbol->address < below->end))
        below->end = symbol->address;
    if (next == search->places.count)
        return symbol->module || search->wants_cpu_offsets || !search->places.items->start;
    struct surroundings *above = &search->places.items[next];
    if (above->address - symbol->address >= LARGEST_FUNCTION || symbol->address < above->start ||
        (symbol->address == above->start && rank_of(symbol) >= above->rank))
        return true;
    above->start = symbol->address;
    above->rank = rank_of(symbol);
    above->is_code = strchr("tTwW", symbol->type) != NULL;
    above->name = arena_strdup(arena, symbol->name);
    above->module = symbol->module ? arena_strdup(arena, symbol->module) : NULL;
    search->failed |= !above->name || (symbol->module && !above->module);
    return !search->failed;
}

static void keep_sections(struct kernel_capture *capture, const char *module, const char *folder)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s/sections", folder);
    DIR *sections = opendir(buffer_text(&text));
    for (const struct dirent *entry; sections && (entry = readdir(sections));) {
        struct kept_entry section = {.kind = KEPT_SECTION};
        if (!read_text(&text, "%s/sections/%s", folder, entry->d_name) ||
            !text_to_u64(buffer_text(&text), &section.address) || !section.address)
            continue;
        buffer_truncate(&text, 0);
        buffer_printf(&text, "%s%s", module, entry->d_name);
        section.name = buffer_text(&text);
        kept_kernel_encode(&capture->part, &section);
    }
    if (sections)
        closedir(sections);
    capture->part.failed |= text.failed;
    buffer_free(&text);
}

/* `module` is in its brackets. False for what is none, such as BPF code. */
static bool keep_module(struct kernel_capture *capture, const char *module)
{
    VEC_EACH (known, &capture->modules)
        if (strcmp(known->path, module) == 0)
            return true;
    const char *folder = arena_printf(&capture->arena, "%s/module/%.*s", capture->system->sysfs,
                                      (int)strcspn(module + 1, "]"), module + 1);
    const char *notes =
        folder ? arena_printf(&capture->arena, "%s/notes/.note.gnu.build-id", folder) : NULL;
    struct build_id_entry entry = {.kernel = true, .path = module};
    capture->part.failed |= !notes;
    if (!notes || !build_id_of_note_file(notes, &entry.id))
        return false;
    capture->part.failed |= !VEC_PUSH(&capture->modules, entry);
    keep_sections(capture, module, folder);
    return true;
}

/* Only what was built with the kernel is kept as code: a BPF program may hold anybody's data. */
static void keep_function(struct symbol_search *search, const struct surroundings *place,
                          uint64_t end, uint64_t room)
{
    struct kernel_capture *capture = search->capture;
    bool is_new = false;
    struct kept_entry entry = {KEPT_FUNCTION, place->start,
                               min_u64(end - place->start, LARGEST_FUNCTION), .name = place->name};
    struct known_function *known = table_insert(&capture->functions, &place->start, &is_new);
    search->failed |= !known;
    if (!known || !is_new)
        return;
    known->size = entry.size;
    if (!place->is_code)
        return;
    bool is_built = !place->module || keep_module(capture, place->module);
    uint8_t *code = is_built && capture->part.size + entry.size <= room ? malloc(entry.size) : NULL;
    size_t size = code ? kcore_read(&search->kcore, entry.address, code, entry.size) : 0;
    if (size)
        entry = (struct kept_entry){KEPT_CODE, entry.address, size, entry.name, code};
    kept_kernel_encode(&capture->part, &entry);
    free(code);
}

static void keep_functions(struct symbol_search *search, uint64_t room)
{
    const struct surroundings *first = search->places.items, *end = first + search->places.count;
    while (first < end) {
        const struct surroundings *last = first;
        while (!last->end && last + 1 < end)
            last++;
        /* The last function of a module has no symbol after it, or only a distant one. */
        bool is_bounded = last->end && last->end - first->start <= LARGEST_FUNCTION;
        uint64_t reach = min_u64(last->address, first->start + LARGEST_FUNCTION);
        if (first->start)
            keep_function(search, first, is_bounded ? last->end : align_up(reach + 1, 4096), room);
        first = last + 1;
    }
}

static void keep_cpu_offsets(struct symbol_search *search)
{
    struct kernel_capture *capture = search->capture;
    id_list cpus = {0};
    capture->has_cpu_offsets = true;
    if (!search->cpu_offsets || search->per_cpu_end <= search->per_cpu_start)
        return;
    kept_kernel_encode(&capture->part,
                       &(struct kept_entry){KEPT_PER_CPU, search->per_cpu_start,
                                            search->per_cpu_end - search->per_cpu_start,
                                            .name = ""});
    search->failed |= !system_online_cpus(capture->system, &cpus);
    VEC_EACH (cpu, &cpus) {
        struct kept_entry entry = {KEPT_CPU_OFFSET, 0, *cpu, .name = ""};
        if (kcore_read(&search->kcore, search->cpu_offsets + sizeof entry.address * *cpu,
                       &entry.address, sizeof entry.address) == sizeof entry.address)
            kept_kernel_encode(&capture->part, &entry);
    }
    VEC_FREE(&cpus);
}

static int by_address(const void *left, const void *right)
{
    return compare_u64(((const struct surroundings *)left)->address,
                       ((const struct surroundings *)right)->address);
}

static bool is_known(const struct kernel_capture *capture, uint64_t address)
{
    for (size_t i = 0; i < capture->functions.count; i++) {
        const struct known_function *known = table_at(&capture->functions, i);
        if (address - known->start < known->size)
            return true;
    }
    return false;
}

static void find_surroundings(struct symbol_search *search)
{
    struct kernel_capture *capture = search->capture;
    if (!capture->is_asked_often)
        kernel_each_symbol(capture->system, take_symbol, search);
    else if (!kernel_symbols_refresh(&capture->symbols, capture->system))
        search->failed = true;
    else if (search->wants_cpu_offsets)
        kernel_symbols_all(&capture->symbols, take_symbol, search);
    else
        VEC_EACH (place, &search->places)
            kernel_symbols_around(&capture->symbols, place->address, take_symbol, search);
}

static bool look_up(struct symbol_search *search, uint64_t room)
{
    const struct system *system = search->capture->system;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/kcore", system->procfs);
    search->failed = !kcore_open(&search->kcore, path);
    search->wants_cpu_offsets = search->kcore.segments.count && !search->capture->has_cpu_offsets;
    VEC_SORT(&search->places, by_address);
    find_surroundings(search);
    if (search->wants_cpu_offsets)
        keep_cpu_offsets(search);
    if (!search->failed)
        keep_functions(search, room);
    kcore_close(&search->kcore);
    return !search->failed;
}

static bool look_up_new(struct kernel_capture *capture, uint64_t room)
{
    struct symbol_search search = {.capture = capture};
    bool ok = true;
    while (ok && capture->looked_up < capture->addresses.count) {
        uint64_t address = load_u64(table_at(&capture->addresses, capture->looked_up++));
        ok = is_known(capture, address) ||
             VEC_PUSH(&search.places, (struct surroundings){.address = address});
    }
    ok = ok && (!search.places.count || look_up(&search, room));
    VEC_FREE(&search.places);
    return ok && !capture->part.failed;
}

bool kernel_capture_identify(const struct kernel_capture *capture, struct arena *arena,
                             struct perf_features *features)
{
    struct build_id_entry kernel = {.kernel = true, .path = KERNEL_NAME};
    size_t count = 0;
    struct build_id_entry *entries =
        arena_array(arena, features->build_ids.count + capture->modules.count + 1, sizeof *entries);
    if (!entries)
        return false;
    VEC_EACH (entry, &features->build_ids)
        entries[count++] = *entry;
    if (kernel_build_id(capture->system, &kernel.id))
        entries[count++] = kernel;
    VEC_EACH (entry, &capture->modules)
        entries[count++] = *entry;
    features->build_ids.items = entries;
    features->build_ids.count = count;
    return true;
}

bool kernel_capture_write(struct kernel_capture *capture, struct perf_writer *writer, uint64_t room,
                          struct error *error)
{
    if (!look_up_new(capture, room))
        return FAIL_MEMORY(error);
    return !capture->part.size ||
           perf_writer_add_part(writer, PART_KERNEL, KEPT_KERNEL_VERSION, capture->part.bytes,
                                capture->part.size, error);
}
