#include "symbols/kernel/kernel.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/input_file.h"
#include "base/text.h"
#include "symbols/archive/members.h"
#include "symbols/binary/elf_symbols.h"
#include "symbols/kernel/kallsyms.h"

enum {
    LARGEST_KALLSYMS = 256 << 20,
    LARGEST_IMAGE = 128 << 20,
};

static bool index_records(struct kernel *kernel, enum record_type type, struct record_history *out)
{
    size_t count = 0;
    VEC_EACH (record, &kernel->file->sideband)
        count += record->type == type;
    if (count == 0)
        return true;
    struct range_layer *layers = arena_array(&kernel->arena, count, sizeof *layers);
    out->records = arena_array(&kernel->arena, count, sizeof *out->records);
    if (!layers || !out->records)
        return false;
    size_t index = 0;
    VEC_EACH (record, &kernel->file->sideband) {
        if (record->type != type)
            continue;
        bool poke = type == RECORD_TEXT_POKE;
        uint64_t start = poke ? record->text_poke.address : record->ksymbol.address;
        uint64_t size = poke ? max_u64(record->text_poke.old_size, record->text_poke.new_size)
                             : record->ksymbol.length;
        layers[index] = (struct range_layer){start, add_saturating(start, size), record->time, 0};
        out->records[index++] = record;
    }
    return range_history_build(&out->history, layers, count, &kernel->arena);
}

static bool note_module(struct kernel *kernel, struct binary *module)
{
    if (module->module_sections == &kernel->kept.sections || !module->identity.id.size)
        return true;
    VEC_EACH (section, &kernel->kept.sections) {
        if (!text_starts_with(section->name, binary_path(module)))
            continue;
        if (!VEC_PUSH(&kernel->modules, module))
            return false;
        module->module_sections = &kernel->kept.sections;
        break;
    }
    return true;
}

bool kernel_init(struct kernel *kernel, const struct perf_file *file, const struct spaces *spaces,
                 struct binary_locator *locator, struct warnings *warnings, struct error *error)
{
    kernel->file = file;
    kernel->locator = locator;
    kernel->anchor = "_text";
    atomic_init(&kernel->needed, false);
    once_init(&kernel->finding_slide);
    kernel->kallsyms = &kernel->own_kallsyms;
    once_init(&kernel->kallsyms->reading);
    if (!kept_kernel_load(&kernel->kept, file, warnings, error))
        return false;
    VEC_EACH (placed, &spaces->kernel.mappings) {
        const struct mapping *mapping = &placed->mapping;
        if (!note_module(kernel, mapping->binary))
            return FAIL_MEMORY(error);
        if (kernel->vmlinux || !text_starts_with(binary_path(mapping->binary), "[kernel."))
            continue;
        kernel->vmlinux = mapping->binary;
        const char *name = strchr(mapping->path, ']');
        if (name && name[1])
            kernel->anchor = name + 1;
        kernel->anchor_address = mapping->file_offset ? mapping->file_offset : mapping->start;
    }
    return ((!file->kcore || kcore_open(&kernel->kcore, file->kcore)) &&
            index_records(kernel, RECORD_KSYMBOL, &kernel->made_symbols) &&
            index_records(kernel, RECORD_TEXT_POKE, &kernel->text_pokes)) ||
           FAIL_MEMORY(error);
}

void kernel_free(struct kernel *kernel)
{
    /* On a shelf, a binary outlives the machine. */
    VEC_EACH (module, &kernel->modules)
        if ((*module)->module_sections == &kernel->kept.sections)
            (*module)->module_sections = NULL;
    kcore_close(&kernel->kcore);
    kept_kernel_free(&kernel->kept);
    /* On a shelf, they outlive this. */
    VEC_EACH (module, &kernel->modules)
        if ((*module)->module_sections == &kernel->kept.sections)
            (*module)->module_sections = NULL;
    VEC_FREE(&kernel->modules);
    symbol_table_free(&kernel->own_kallsyms.symbols);
    arena_free(&kernel->arena);
}

static bool vmlinux_address(struct kernel *kernel, uint64_t address, struct image_address *image)
{
    if (!kernel->vmlinux)
        return false;
    if (once_begin(&kernel->finding_slide)) {
        const struct elf_file *file = binary_file(kernel->vmlinux);
        if (file && !file->has_symtab)
            file = binary_debug_file(kernel->vmlinux);
        uint64_t linked;
        kernel->has_slide =
            file && kernel->anchor_address && elf_find_symbol(file, kernel->anchor, &linked);
        if (kernel->has_slide)
            kernel->slide = kernel->anchor_address - linked;
        once_end(&kernel->finding_slide);
    }
    address -= address < PER_CPU_OFFSETS ? 0 : kernel->slide;
    if (!kernel->has_slide || !binary_covers(kernel->vmlinux, address))
        return false;
    *image = (struct image_address){kernel->vmlinux, address};
    return true;
}

/* A linked module's own addresses are those at run time. */
static bool module_address(struct kernel *kernel, uint64_t address, struct image_address *image)
{
    const struct kept_entry *section = kept_at_or_below(&kernel->kept.sections, address);
    VEC_EACH (module, &kernel->modules) {
        if (!section || address - section->address >= LARGEST_IMAGE)
            break;
        if (binary_covers(*module, address)) {
            *image = (struct image_address){*module, address};
            return true;
        }
    }
    return false;
}

bool kernel_image_address(struct kernel *kernel, uint64_t address, struct image_address *image)
{
    kept_per_cpu_address(&kernel->kept, &address);
    return vmlinux_address(kernel, address, image) || module_address(kernel, address, image);
}

PRINTF_LIKE(2) static bool try_kallsyms(struct buffer *text, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int fd = length < sizeof path ? file_open_regular(path) : -1;
    if (fd < 0)
        return false;
    close(fd);
    struct error ignored;
    buffer_truncate(text, 0);
    return file_slurp(path, LARGEST_KALLSYMS, text, &ignored) &&
           kallsyms_has_addresses(buffer_text(text));
}

static bool read_given_kallsyms(const char *path, struct buffer *text, struct error *error)
{
    struct input_file input;
    bool ok =
        input_file_open(&input, path, (struct input_kind){LARGEST_KALLSYMS, NULL}, NULL, error) &&
        input_file_read_text(&input, LARGEST_KALLSYMS, text, error) &&
        (kallsyms_has_addresses(buffer_text(text)) ||
         FAIL(error, ERROR_INPUT, "%s: no symbol has an address; copy /proc/kallsyms as root",
              path));
    input_file_close(&input);
    return ok;
}

bool kernel_kallsyms_text(const struct kernel *kernel, struct buffer *text, struct error *error)
{
    const struct symbol_paths *paths = locator_paths(kernel->locator);
    if (paths->kallsyms)
        return read_given_kallsyms(paths->kallsyms, text, error);
    error->kind = ERROR_NONE;
    if (kernel->file->kcore_kallsyms && try_kallsyms(text, "%s", kernel->file->kcore_kallsyms))
        return true;
    if (!kernel->vmlinux)
        return false;
    const struct binary_identity *identity = &kernel->vmlinux->identity;
    int packed = members_open(paths->unpacked, member_key_of(identity).text, MEMBER_KALLSYMS);
    bool is_packed = packed >= 0 && try_kallsyms(text, "%s", descriptor_path_of(packed).text);
    if (packed >= 0)
        close(packed);
    if (is_packed)
        return true;
    if (!identity->id.size)
        return false;
    /* The running kernel's list comes first: a cached one may be from an earlier boot. */
    struct build_id running;
    if (build_id_of_running_kernel(&running) && build_id_equal(&running, &identity->id) &&
        try_kallsyms(text, "/proc/kallsyms"))
        return true;
    struct build_id_text id = build_id_text(&identity->id);
    const char *cache = paths->build_id_cache;
    return cache && (try_kallsyms(text, "%s/[kernel.kallsyms]/%s/kallsyms", cache, id.hex) ||
                     try_kallsyms(text, "%s/[kernel.kallsyms]/%s", cache, id.hex));
}

static const struct symbol_table *kallsyms_of(struct kernel *kernel)
{
    if (once_begin(&kernel->kallsyms->reading)) {
        struct buffer text = {0};
        if (kernel_kallsyms_text(kernel, &text, &kernel->kallsyms->error) &&
            !kallsyms_parse(text.bytes, kernel->anchor, kernel->anchor_address,
                            &kernel->kallsyms->symbols))
            symbol_table_free(&kernel->kallsyms->symbols);
        symbol_table_finish(&kernel->kallsyms->symbols);
        buffer_free(&text);
        once_end(&kernel->kallsyms->reading);
    }
    return &kernel->kallsyms->symbols;
}

void kernel_require_symbols(struct kernel *kernel)
{
    atomic_store(&kernel->needed, true);
    kernel_image_address(kernel, kernel->anchor_address, &(struct image_address){0});
    kallsyms_of(kernel);
}

bool kernel_symbol(struct kernel *kernel, uint64_t time, uint64_t address, struct symbol *symbol)
{
    if (!atomic_load_explicit(&kernel->needed, memory_order_relaxed))
        atomic_store(&kernel->needed, true);
    struct range_hit hit =
        range_history_find(&kernel->made_symbols.history, address, time ? time : UINT64_MAX);
    if (hit.current != NO_LAYER) {
        const struct sideband_record *made = kernel->made_symbols.records[hit.current];
        if (made->ksymbol.removed && time)
            return false;
        *symbol = (struct symbol){made->ksymbol.name, made->ksymbol.address, made->ksymbol.length};
        return true;
    }
    const struct kept_entry *kept = kept_function(&kernel->kept, address);
    if (kept) {
        *symbol = (struct symbol){kept->name, kept->address, kept->size};
        return true;
    }
    struct image_address image;
    if (kernel_image_address(kernel, address, &image)) {
        if (!binary_symbol(image.binary, image.address, symbol))
            return false;
        symbol->start += address - image.address;
        return true;
    }
    uint64_t listed = address;
    bool is_per_cpu = kept_per_cpu_address(&kernel->kept, &listed);
    /* Most data is on the heap, and the list is long. */
    if (!is_per_cpu && kernel->kept.functions.count &&
        address - (kernel->anchor_address - BIT(31)) >= BIT(32))
        return false;
    const struct symbol_entry *entry = symbol_table_find(kallsyms_of(kernel), listed);
    if (entry)
        *symbol = (struct symbol){entry->name, entry->start + (address - listed), entry->size};
    return entry != NULL;
}

/* The byte that the last change before `time` wrote, or that the next one found there. */
static bool poked_byte(const struct record_history *pokes, struct range_hit hit, uint64_t address,
                       uint8_t *byte)
{
    bool past = hit.current != NO_LAYER;
    if (!past && hit.next == NO_LAYER)
        return false;
    const struct sideband_record *poke = pokes->records[past ? hit.current : hit.next];
    uint64_t offset = address - poke->text_poke.address;
    if (offset >= (past ? poke->text_poke.new_size : poke->text_poke.old_size))
        return false;
    *byte = (past ? poke->text_poke.new_bytes : poke->text_poke.old_bytes)[offset];
    return true;
}

/* The code as the kernel patched it, from the recording. */
static size_t read_as_run(struct kernel *kernel, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct kept_entry *kept = kept_function(&kernel->kept, address);
    if (!kept || !kept->code)
        return kcore_read(&kernel->kcore, address, bytes, size);
    size = (size_t)min_u64(size, kept->address + kept->size - address);
    memcpy(bytes, kept->code + (address - kept->address), size);
    return size;
}

static size_t read_image(struct kernel *kernel, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t as_run = read_as_run(kernel, address, bytes, size);
    if (as_run)
        return as_run;
    struct image_address image;
    size_t available;
    const uint8_t *code = kernel_image_address(kernel, address, &image)
                              ? binary_bytes(image.binary, image.address, &available)
                              : NULL;
    if (!code)
        return 0;
    size = (size_t)min_u64(size, available);
    memcpy(bytes, code, size);
    return size;
}

size_t kernel_read_code(struct kernel *kernel, uint64_t time, uint64_t address, uint8_t *bytes,
                        size_t size)
{
    size = (size_t)min_u64(size, UINT64_MAX - address);
    size_t known = read_image(kernel, address, bytes, size);
    /* Trampolines exist only as changes, so these may also reach beyond the image. */
    for (size_t at = 0; at < size && at <= known;) {
        struct range_hit hit =
            range_history_find(&kernel->text_pokes.history, address + at, time ? time : UINT64_MAX);
        size_t end = (size_t)min_u64(hit.last_address - address, size - 1) + 1;
        while (at < end && poked_byte(&kernel->text_pokes, hit, address + at, &bytes[at]))
            known = (size_t)max_u64(known, ++at);
        at = end;
    }
    return known;
}

bool kernel_function_at(struct kernel *kernel, uint64_t address, struct kernel_function *function)
{
    struct image_address image;
    struct symbol symbol;
    uint8_t byte;
    bool is_as_run = read_as_run(kernel, address, &byte, 1);
    if (!(is_as_run || kernel_image_address(kernel, address, &image)) ||
        !kernel_symbol(kernel, 0, address, &symbol))
        return false;
    *function = (struct kernel_function){.start = symbol.start, .size = symbol.size};
    if (is_as_run)
        return true;
    if (image.binary == kernel->vmlinux) {
        function->slide = kernel->slide;
        function->image_start = kernel->anchor_address - kernel->slide;
        function->image_size = LARGEST_IMAGE;
    }
    function->sites = binary_patch_sites(image.binary);
    return function->sites != NULL;
}

void kernel_warn_of_missing(struct kernel *kernel, struct warnings *warnings)
{
    if (!atomic_load(&kernel->needed))
        return;
    const char *given = locator_paths(kernel->locator)->vmlinux;
    bool has_vmlinux = given && kernel->vmlinux && binary_file(kernel->vmlinux);
    const char *impostor = kernel->vmlinux ? kernel->vmlinux->impostor : NULL;
    if (given && impostor && strcmp(given, impostor) == 0)
        warnings_add(warnings, "%s was not used: its build-id differs from the recorded %s.", given,
                     build_id_text(&kernel->vmlinux->identity.id).hex);
    else if (given && !has_vmlinux)
        warnings_add(warnings, "%s was not used: %s.", given,
                     kernel->vmlinux ? "it cannot be read as an ELF file"
                                     : "the recording does not say where the kernel lay");
    if (!once_is_done(&kernel->kallsyms->reading))
        return;
    if (kernel->kallsyms->error.kind != ERROR_NONE)
        warnings_add(warnings, "%s.", kernel->kallsyms->error.message);
    else if (!kernel->has_slide && kernel->kallsyms->symbols.entries.count == 0)
        warnings_add(warnings, "The kernel's symbols were not found, so its code and data have no "
                               "names. Give them with --vmlinux or --kallsyms.");
}
