#include <stdlib.h>
#include <string.h>

#include "symbols/binary/binaries.h"
#include "symbols/binary/elf_symbols.h"
#include "symbols/binary/mini_debug_info.h"
#include "symbols/binary/unwind_table.h"
#include "symbols/dwarf/debug_data.h"
#include "symbols/kernel/module_link.h"

enum {
    SMALLEST_PAGE = 4096,
    MOST_SEGMENTS = 256,
};

struct binary *binary_create(const struct binary_identity *identity, struct binary_locator *locator)
{
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary)
        return NULL;
    binary->identity = *identity;
    binary->locator = locator;
    atomic_init(&binary->needed, false);
    once_init(&binary->opening);
    once_init(&binary->finding_debug);
    once_init(&binary->reading_symbols);
    once_init(&binary->reading_frames);
    once_init(&binary->reading_patch_sites);
    once_init(&binary->reading_table);
    once_init(&binary->opening_elf);
    once_init(&binary->opening_unwind_table);
    once_init(&binary->opening_dwarf);
    return binary;
}

void binary_destroy(struct binary *binary)
{
    debug_data_close(binary->debug_data);
    unwind_table_destroy(binary->unwind_table);
    elf_end(binary->elf);
    symbol_table_free(&binary->symbols);
    symbol_table_free(&binary->frames);
    free(binary->table.items);
    VEC_EACH (segment, &binary->segments)
        free(segment->bytes);
    VEC_FREE(&binary->segments);
    VEC_FREE(&binary->patch_sites);
    elf_file_close(binary->unlinked);
    elf_file_close(binary->debug);
    elf_file_close(binary->file);
    free(binary->impostor);
    free(binary);
}

static void read_segments(struct binary *binary)
{
    const struct elf_file *file = binary->file;
    Elf *elf = elf_file_begin(file);
    GElf_Phdr header;
    for (int i = 0; elf && i < MOST_SEGMENTS && gelf_getphdr(elf, i, &header); i++) {
        uint64_t in_file = file->size - min_u64(header.p_offset, file->size);
        struct segment segment = {
            .address = header.p_vaddr,
            .memory_size = header.p_memsz,
            .offset = header.p_offset,
            .file_size = file->has_code ? min_u64(header.p_filesz, in_file) : 0,
            .executable = header.p_flags & PF_X,
        };
        if (header.p_type == PT_LOAD && !VEC_PUSH(&binary->segments, segment))
            break;
    }
    VEC_EACH (segment, &binary->segments)
        once_init(&segment->reading);
    elf_end(elf);
}

static struct elf_file *open_program(struct binary *binary)
{
    struct elf_file *file = locate_binary(binary->locator, &binary->identity, &binary->impostor);
    return file ? file : locate_debug_file(binary->locator, &binary->identity, NULL);
}

/* Each file of a module would have to be linked, so the one with its DWARF stands for all. */
static struct elf_file *open_module(struct binary *binary)
{
    binary->unlinked = locate_debug_file(binary->locator, &binary->identity, NULL);
    if (!binary->unlinked)
        binary->unlinked = locate_binary(binary->locator, &binary->identity, &binary->impostor);
    return binary->unlinked ? module_link(binary->unlinked, binary->identity.path,
                                          binary->module_sections, &binary->patch_sites)
                            : NULL;
}

const struct elf_file *binary_file(struct binary *binary)
{
    if (once_begin(&binary->opening)) {
        binary->file = binary->module_sections ? open_module(binary) : open_program(binary);
        if (binary->file)
            read_segments(binary);
        once_end(&binary->opening);
    }
    return binary->file;
}

void binary_mark_needed(struct binary *binary)
{
    /* Every worker comes by here, so a store each time would be contention of our own. */
    if (!atomic_load_explicit(&binary->needed, memory_order_relaxed))
        atomic_store(&binary->needed, true);
}

static const struct elf_file *needed_file(struct binary *binary)
{
    binary_mark_needed(binary);
    return binary_file(binary);
}

const struct elf_file *binary_debug_file(struct binary *binary)
{
    if (once_begin(&binary->finding_debug)) {
        const struct elf_file *file = binary_file(binary);
        if (file && file->has_code && !file->has_dwarf && !binary->unlinked)
            binary->debug = locate_debug_file(binary->locator, &binary->identity, file);
        once_end(&binary->finding_debug);
    }
    return binary->debug;
}

const char *binary_path(const struct binary *binary)
{
    return binary->identity.path;
}

enum arch binary_arch(struct binary *binary)
{
    const struct elf_file *file = needed_file(binary);
    return file ? file->arch : ARCH_UNKNOWN;
}

static struct segment *segment_at(struct binary *binary, uint64_t address)
{
    if (binary_file(binary))
        VEC_EACH (segment, &binary->segments)
            if (address - segment->address < segment->memory_size)
                return segment;
    return NULL;
}

bool binary_covers(struct binary *binary, uint64_t address)
{
    return segment_at(binary, address) != NULL;
}

/* What the loader added to the file's addresses, going by one of its mappings. */
static bool load_bias(struct binary *binary, const struct mapping *mapping, uint64_t *bias)
{
    const struct elf_file *file = binary_file(binary);
    if (!file)
        return false;
    uint64_t file_end = add_saturating(mapping->file_offset, mapping->end - mapping->start);
    const struct segment *best = NULL;
    VEC_EACH (segment, &binary->segments) {
        /* A debug file has lost its offsets, but the code's mapping starts where the code does. */
        if (!file->has_code && mapping->executable && segment->executable) {
            *bias = mapping->start - (segment->address & ~(uint64_t)(SMALLEST_PAGE - 1));
            return true;
        }
        bool overlaps = segment->file_size && segment->offset < file_end &&
                        mapping->file_offset < segment->offset + segment->file_size;
        /* Neighbours share a page of the file: take the first with code, or the last without. */
        if (overlaps && (!best || (mapping->executable ? !best->executable && segment->executable
                                                       : mapping->file_offset != 0)))
            best = segment;
    }
    if (best)
        *bias = (mapping->start - mapping->file_offset) - (best->address - best->offset);
    return best != NULL;
}

bool binary_place(const struct mapping *mapping, uint64_t address, struct image_address *image)
{
    uint64_t bias;
    if (!mapping || !mapping->binary || !load_bias(mapping->binary, mapping, &bias) ||
        !binary_covers(mapping->binary, address - bias))
        return false;
    *image = (struct image_address){mapping->binary, address - bias};
    return true;
}

const uint8_t *binary_bytes(struct binary *binary, uint64_t address, size_t *size)
{
    binary_mark_needed(binary);
    *size = 0;
    struct segment *segment = segment_at(binary, address);
    if (!segment || address - segment->address >= segment->file_size)
        return NULL;
    if (once_begin(&segment->reading)) {
        uint8_t *bytes = malloc((size_t)segment->file_size);
        if (bytes &&
            elf_file_read(binary->file, segment->offset, bytes, (size_t)segment->file_size))
            segment->bytes = bytes;
        else
            free(bytes);
        once_end(&segment->reading);
    }
    if (!segment->bytes)
        return NULL;
    *size = (size_t)(segment->file_size - (address - segment->address));
    return segment->bytes + (address - segment->address);
}

const struct symbol_table *binary_symbols(struct binary *binary)
{
    const struct elf_file *file = needed_file(binary);
    if (file && once_begin(&binary->reading_symbols)) {
        const struct elf_file *debug = binary_debug_file(binary);
        struct elf_file *mini = debug && debug->has_symtab ? NULL : mini_debug_info_open(file);
        const struct elf_file *sources[] = {file, debug, mini};
        for (size_t i = 0; i < COUNT_OF(sources); i++)
            if (sources[i] && !elf_add_symbols(sources[i], &binary->symbols))
                break;
        elf_file_close(mini);
        symbol_table_finish(&binary->symbols);
        once_end(&binary->reading_symbols);
    }
    return &binary->symbols;
}

static const struct symbol_entry *find_symbol(struct binary *binary, uint64_t address)
{
    return symbol_table_find(binary_symbols(binary), address);
}

bool binary_symbol(struct binary *binary, uint64_t address, struct symbol *symbol)
{
    const struct symbol_entry *entry = find_symbol(binary, address);
    if (entry)
        *symbol = (struct symbol){entry->name, entry->start, entry->size};
    return entry != NULL;
}

bool binary_is_folded(struct binary *binary, uint64_t address)
{
    const struct symbol_entry *entry = find_symbol(binary, address);
    return entry && entry->is_folded;
}

bool binary_function_bounds(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct symbol_entry *entry = find_symbol(binary, address);
    if (!entry || !entry->is_code) {
        if (binary->file && once_begin(&binary->reading_frames)) {
            elf_add_frames(binary->file, &binary->frames);
            symbol_table_finish(&binary->frames);
            once_end(&binary->reading_frames);
        }
        entry = symbol_table_find(&binary->frames, address);
    }
    if (!entry)
        return false;
    *start = entry->start;
    *end = add_saturating(entry->start, entry->size);
    return true;
}

Elf *binary_begin_elf(struct binary *binary)
{
    const struct elf_file *file = needed_file(binary);
    return file ? elf_file_begin(file) : NULL;
}

Elf *binary_elf(struct binary *binary)
{
    const struct elf_file *file = needed_file(binary);
    if (file && once_begin(&binary->opening_elf)) {
        binary->elf = elf_file_begin(file);
        once_end(&binary->opening_elf);
    }
    return binary->elf;
}

struct unwind_table *binary_unwind_table(struct binary *binary)
{
    if (once_begin(&binary->opening_unwind_table)) {
        binary->unwind_table = unwind_table_create(binary_begin_elf(binary));
        once_end(&binary->opening_unwind_table);
    }
    return binary->unwind_table;
}

bool binary_links(struct binary *binary, const char *symbol)
{
    return elf_has_dynamic_symbol(binary_elf(binary), symbol, true);
}

bool binary_links_part(struct binary *binary, const char *text)
{
    return elf_has_dynamic_symbol(binary_elf(binary), text, false);
}

bool binary_may_hold_variable(struct binary *binary, uint64_t address)
{
    Elf *elf = binary_elf(binary);
    GElf_Shdr header;
    size_t names;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || address - header.sh_addr >= header.sh_size ||
            (header.sh_flags & (SHF_WRITE | SHF_TLS)) != SHF_WRITE)
            continue;
        const char *name =
            elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, header.sh_name);
        return name && !strstr(name, ".got") && !strstr(name, ".rel.ro");
    }
    return false;
}

struct debug_data *binary_debug_data(struct binary *binary)
{
    const struct elf_file *file = needed_file(binary);
    if (file && once_begin(&binary->opening_dwarf)) {
        const struct elf_file *debug = file->has_dwarf ? file : binary_debug_file(binary);
        if (debug && debug->has_dwarf)
            binary->debug_data = debug_data_open(
                (struct split_owner){binary->locator, &binary->identity, file, debug});
        once_end(&binary->opening_dwarf);
    }
    return binary->debug_data;
}

Dwarf *binary_dwarf(struct binary *binary)
{
    const struct debug_data *data = binary_debug_data(binary);
    return data ? data->dwarf : NULL;
}
