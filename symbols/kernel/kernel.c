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
    MOST_KCORE_SEGMENTS = 1024,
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

static bool open_kcore(struct kernel *kernel)
{
    kernel->kcore = elf_file_open(kernel->file->kcore);
    Elf *elf = kernel->kcore ? elf_file_begin(kernel->kcore) : NULL;
    bool ok = true;
    GElf_Phdr header;
    for (int i = 0; ok && elf && i < MOST_KCORE_SEGMENTS && gelf_getphdr(elf, i, &header); i++)
        ok = header.p_type != PT_LOAD || VEC_PUSH(&kernel->kcore_segments, header);
    elf_end(elf);
    return ok;
}

bool kernel_init(struct kernel *kernel, const struct perf_file *file, const struct spaces *spaces,
                 struct binary_locator *locator)
{
    kernel->file = file;
    kernel->locator = locator;
    kernel->anchor = "_text";
    atomic_init(&kernel->needed, false);
    once_init(&kernel->finding_slide);
    once_init(&kernel->reading_kallsyms);
    VEC_EACH (placed, &spaces->kernel.mappings) {
        const struct mapping *mapping = &placed->mapping;
        if (kernel->vmlinux || !text_starts_with(binary_path(mapping->binary), "[kernel."))
            continue;
        kernel->vmlinux = mapping->binary;
        const char *name = strchr(mapping->path, ']');
        if (name && name[1])
            kernel->anchor = name + 1;
        kernel->anchor_address = mapping->file_offset ? mapping->file_offset : mapping->start;
    }
    return (!file->kcore || open_kcore(kernel)) &&
           index_records(kernel, RECORD_KSYMBOL, &kernel->made_symbols) &&
           index_records(kernel, RECORD_TEXT_POKE, &kernel->text_pokes);
}

void kernel_free(struct kernel *kernel)
{
    elf_file_close(kernel->kcore);
    VEC_FREE(&kernel->kcore_segments);
    symbol_table_free(&kernel->kallsyms);
    arena_free(&kernel->arena);
}

bool kernel_image_address(struct kernel *kernel, uint64_t address, struct image_address *image)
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
    if (!kernel->has_slide || !binary_covers(kernel->vmlinux, address - kernel->slide))
        return false;
    *image = (struct image_address){kernel->vmlinux, address - kernel->slide};
    return true;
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
    if (once_begin(&kernel->reading_kallsyms)) {
        struct buffer text = {0};
        if (kernel_kallsyms_text(kernel, &text, &kernel->kallsyms_error) &&
            !kallsyms_parse(text.bytes, kernel->anchor, kernel->anchor_address, &kernel->kallsyms))
            symbol_table_free(&kernel->kallsyms);
        symbol_table_finish(&kernel->kallsyms);
        buffer_free(&text);
        once_end(&kernel->reading_kallsyms);
    }
    return &kernel->kallsyms;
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
    struct image_address image;
    if (kernel_image_address(kernel, address, &image)) {
        if (!binary_symbol(image.binary, image.address, symbol))
            return false;
        symbol->start += kernel->slide;
        return true;
    }
    const struct symbol_entry *entry = symbol_table_find(kallsyms_of(kernel), address);
    if (entry)
        *symbol = (struct symbol){entry->name, entry->start, entry->size};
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

/* kcore comes first: it has the modules, and the code as the kernel patched it at boot. */
static size_t read_image(struct kernel *kernel, uint64_t address, uint8_t *bytes, size_t size)
{
    VEC_EACH (segment, &kernel->kcore_segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (offset >= segment->p_filesz)
            continue;
        size = (size_t)min_u64(size, segment->p_filesz - offset);
        return elf_file_read(kernel->kcore, segment->p_offset + offset, bytes, size) ? size : 0;
    }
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

void kernel_warn_of_missing(struct kernel *kernel, struct warnings *warnings)
{
    if (!atomic_load(&kernel->needed))
        return;
    const char *given = locator_paths(kernel->locator)->vmlinux;
    bool has_vmlinux = kernel->vmlinux && binary_file(kernel->vmlinux);
    const char *impostor = kernel->vmlinux ? kernel->vmlinux->impostor : NULL;
    if (given && impostor && strcmp(given, impostor) == 0)
        warnings_add(warnings, "%s was not used: its build-id differs from the recorded %s.", given,
                     build_id_text(&kernel->vmlinux->identity.id).hex);
    else if (given && !has_vmlinux)
        warnings_add(warnings, "%s was not used: %s.", given,
                     kernel->vmlinux ? "it cannot be read as an ELF file"
                                     : "the recording does not say where the kernel lay");
    if (!once_is_done(&kernel->reading_kallsyms))
        return;
    if (kernel->kallsyms_error.kind != ERROR_NONE)
        warnings_add(warnings, "%s.", kernel->kallsyms_error.message);
    else if (!kernel->has_slide && kernel->kallsyms.entries.count == 0)
        warnings_add(warnings, "The kernel's symbols were not found, so its code and data have no "
                               "names. Give them with --vmlinux or --kallsyms.");
}
