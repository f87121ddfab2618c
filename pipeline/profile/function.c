#include "pipeline/profile/function.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "symbols/binary/binary.h"

enum {
    BLOCK_SIZE = 1024,
};

static struct function_extent block_at(uint64_t origin, uint64_t address, uint64_t bias)
{
    return (struct function_extent){
        EXTENT_BLOCK, {~origin, address - address % BLOCK_SIZE}, BLOCK_SIZE, bias, NULL};
}

struct function_extent function_at(const struct recording *recording,
                                   const struct code_place *place)
{
    struct machine *machine = recording->machine;
    struct image_address image;
    struct symbol symbol;
    uint64_t start, end;
    bool is_in_image = machine_image_address(machine, place->pid, place->time, place->ip, &image);
    uint64_t bias = is_in_image ? place->ip - image.address : 0;
    if (machine_symbol(machine, place->pid, place->time, place->ip, &symbol)) {
        uint64_t origin = is_in_image ? (uintptr_t)image.binary : (uintptr_t)symbol.name;
        return (struct function_extent){
            EXTENT_FUNCTION, {origin, symbol.start - bias}, symbol.size, bias, symbol.name};
    }
    if (is_in_image && binary_function_bounds(image.binary, image.address, &start, &end))
        return (struct function_extent){
            EXTENT_FUNCTION, {(uintptr_t)image.binary, start}, end - start, bias, NULL};
    if (is_in_image)
        return block_at((uintptr_t)image.binary, image.address, bias);
    uint8_t byte;
    if (recording_read_code(recording, place->pid, place->time, place->ip, &byte, 1))
        return block_at(machine_is_kernel_address(machine, place->ip) ? 0 : place->pid, place->ip,
                        0);
    const struct mapping *mapping = machine_mapping(machine, place->pid, place->time, place->ip);
    uint64_t origin = mapping && mapping->path ? hash_string(mapping->path)
                                               : machine_is_kernel_address(machine, place->ip);
    bool is_file = mapping && mapping->binary;
    return (struct function_extent){.kind = is_file ? EXTENT_MISSING : EXTENT_UNKNOWN,
                                    .key = {origin, UINT64_MAX},
                                    .bias = is_file && mapping->kind != MAPPING_KERNEL
                                                ? mapping->start - mapping->file_offset
                                                : 0};
}

bool function_name_at(const struct recording *recording, struct namer *namer, struct arena *arena,
                      const struct code_place *place, struct function_name *name)
{
    struct machine *machine = recording->machine;
    const struct mapping *mapping = machine_mapping(machine, place->pid, place->time, place->ip);
    bool in_kernel = machine_is_kernel_address(machine, place->ip);
    struct function_extent extent = function_at(recording, place);
    struct image_address image;
    bool is_in_image = machine_image_address(machine, place->pid, place->time, place->ip, &image);
    if (is_in_image && !in_kernel)
        name->binary = text_base_name(binary_path(image.binary));
    else if (mapping && mapping->kind == MAPPING_ANONYMOUS)
        name->binary = "[generated]";
    else
        name->binary = mapping && mapping->path ? mapping_name(mapping)
                       : in_kernel              ? "[kernel]"
                                                : NULL;

    const char *of_block = extent.kind == EXTENT_BLOCK ? "code at " : "";
    if (extent.symbol)
        name->name = namer_symbol(namer, extent.symbol);
    else if (extent.kind >= EXTENT_MISSING)
        name->name = name->binary ? arena_printf(arena, "%s+?", name->binary) : "unknown code";
    else if (is_in_image && name->binary)
        name->name =
            arena_printf(arena, "%s%s+0x%" PRIx64, of_block, name->binary, extent.key.start);
    else
        name->name = arena_printf(arena, "%s0x%" PRIx64, of_block, extent.key.start);
    return name->name;
}
