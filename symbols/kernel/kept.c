#include "symbols/kernel/kept.h"

#include "base/cursor.h"
#include "base/limits.h"
#include "base/search.h"

enum {
    LARGEST_PART = 256 << 20,
};

void kept_kernel_encode(struct buffer *out, const struct kept_entry *entry)
{
    buffer_u64(out, entry->kind);
    buffer_u64(out, entry->address);
    buffer_u64(out, entry->size);
    buffer_append(out, entry->name, strlen(entry->name) + 1);
    if (entry->kind == KEPT_CODE)
        buffer_append(out, entry->code, (size_t)entry->size);
}

static struct kept_entry take_entry(struct cursor *in)
{
    struct kept_entry entry = {.kind = cursor_u64(in)};
    entry.address = cursor_u64(in);
    entry.size = cursor_u64(in);
    entry.name = (const char *)cursor_take(in, strnlen((const char *)in->at, cursor_left(in)) + 1);
    if (entry.kind == KEPT_CODE)
        entry.code = cursor_take(in, entry.size);
    in->failed |= entry.size > UINT64_MAX - entry.address ||
                  (entry.kind == KEPT_CPU_OFFSET && entry.size >= LIMIT_CPUS);
    return entry;
}

static bool add_cpu_offset(struct kept_kernel *kept, const struct kept_entry *entry)
{
    while (kept->offset_of_cpu.count <= entry->size)
        if (!VEC_PUSH(&kept->offset_of_cpu, 0))
            return false;
    kept->offset_of_cpu.items[entry->size] = entry->address;
    return VEC_PUSH(&kept->cpu_offsets, *entry);
}

static bool add_entry(struct kept_kernel *kept, const struct kept_entry *entry)
{
    kept->has_code |= entry->code != NULL;
    switch (entry->kind) {
    case KEPT_FUNCTION:
    case KEPT_CODE:
        return VEC_PUSH(&kept->functions, *entry);
    case KEPT_SECTION:
        return VEC_PUSH(&kept->sections, *entry);
    case KEPT_CPU_OFFSET:
        return add_cpu_offset(kept, entry);
    case KEPT_PER_CPU:
        kept->per_cpu = *entry;
        return true;
    default:
        return true;
    }
}

static int by_address(const void *left, const void *right)
{
    const struct kept_entry *a = left, *b = right;
    return a->address != b->address ? compare_u64(a->address, b->address)
                                    : compare_u64(a->kind, b->kind);
}

static bool load_part(struct kept_kernel *kept, const struct perf_file *file,
                      const struct own_part *part, bool *is_sound, struct error *error)
{
    uint8_t *bytes = arena_array(&kept->arena, (size_t)part->size + 1, 1);
    if (!bytes)
        return FAIL_MEMORY(error);
    if (!perf_file_read_part(file, part, 0, bytes, (size_t)part->size, error))
        return false;
    struct cursor in = cursor_over(bytes, (size_t)part->size);
    in.swap = file->is_foreign_order;
    while (cursor_left(&in) && !in.failed) {
        struct kept_entry entry = take_entry(&in);
        if (!in.failed && !add_entry(kept, &entry))
            return FAIL_MEMORY(error);
    }
    *is_sound = !in.failed;
    return true;
}

bool kept_kernel_load(struct kept_kernel *kept, const struct perf_file *file,
                      struct warnings *warnings, struct error *error)
{
    for (const struct own_part *part = NULL; (part = perf_file_part(file, PART_KERNEL, part));) {
        bool is_sound = part->version == KEPT_KERNEL_VERSION && part->size <= LARGEST_PART;
        if (is_sound && !load_part(kept, file, part, &is_sound, error))
            return false;
        if (!is_sound)
            warnings_add(warnings,
                         "%s: what it holds of the kernel is damaged or needs a newer auxc2c. Give "
                         "the kernel with --vmlinux.",
                         file->path);
    }
    VEC_SORT(&kept->functions, by_address);
    VEC_SORT(&kept->sections, by_address);
    VEC_SORT(&kept->cpu_offsets, by_address);
    return true;
}

void kept_kernel_free(struct kept_kernel *kept)
{
    VEC_FREE(&kept->functions);
    VEC_FREE(&kept->sections);
    VEC_FREE(&kept->cpu_offsets);
    VEC_FREE(&kept->offset_of_cpu);
    arena_free(&kept->arena);
}

const struct kept_entry *kept_at_or_below(const kept_list *list, uint64_t address)
{
    size_t past = 0;
    SEARCH_PAST(past, list->count, list->items[past].address <= address);
    return past ? &list->items[past - 1] : NULL;
}

const struct kept_entry *kept_function(const struct kept_kernel *kept, uint64_t address)
{
    const struct kept_entry *function = kept_at_or_below(&kept->functions, address);
    return function && address - function->address < function->size ? function : NULL;
}

bool kept_per_cpu_address(const struct kept_kernel *kept, uint64_t *address)
{
    const struct kept_entry *cpu =
        kept_at_or_below(&kept->cpu_offsets, *address - kept->per_cpu.address);
    if (!cpu || *address - kept->per_cpu.address - cpu->address >= kept->per_cpu.size)
        return false;
    *address -= cpu->address;
    return true;
}
