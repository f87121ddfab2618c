#include "synth/code_reader.h"

#include "base/hash.h"
#include "symbols/binary/binary.h"

enum {
    LONGEST_FUNCTION = 256 * 1024,
    SHORT_RUN_UP = 64,
    REACH = 256, /* each way, in code whose function is not known */
};

struct function_code {
    enum arch arch;
    struct binary *binary;
    uint64_t start;
    size_t size;
};

struct nearby_code {
    uint8_t bytes[2 * REACH];
    size_t size, anchor;
};

void code_reader_init(struct code_reader *reader, struct machine *machine,
                      struct shared_code_cache *functions)
{
    memset(reader, 0, sizeof *reader);
    reader->machine = machine;
    reader->arch = machine_arch(machine);
    code_cache_init(&reader->functions, functions, reader->recent_functions,
                    COUNT_OF(reader->recent_functions));
}

void code_reader_release(struct code_reader *reader)
{
    code_cache_release(&reader->functions);
    arena_free(&reader->nearby);
}

/* The same bytes mean something else to a 32-bit reader. */
static uint64_t origin_for(const struct code_reader *reader, uint64_t origin)
{
    return origin ^ (uint64_t)reader->arch << 60;
}

static inline const struct mapping *mapping_at(struct code_reader *reader,
                                               const struct code_place *place)
{
    size_t slot = hash_combine(place->pid, place->ip >> 16) % CODE_READER_SPANS;
    struct code_span *cached = &reader->spans[slot];
    const struct memory_span *span = &cached->span;
    if (cached->pid != place->pid || place->ip < span->first_address ||
        place->ip > span->last_address || place->time < span->first_time ||
        place->time > span->last_time) {
        cached->pid = place->pid;
        machine_span(reader->machine, place->pid, place->time, place->ip, &cached->span);
    }
    return span->mapping;
}

/* As much before the place as is to be had: captured code has ends that nothing announces. */
static void read_nearby(struct code_reader *reader, const struct code_place *place,
                        struct nearby_code *code)
{
    const struct mapping *mapping = mapping_at(reader, place);
    code->anchor = min_u64(REACH, place->ip - (mapping ? mapping->start : 0));
    if (!machine_read_code(reader->machine, place->pid, place->time, place->ip, code->bytes, 1)) {
        code->size = code->anchor = 0;
        return;
    }
    for (;; code->anchor = code->anchor / 8 * 4) {
        code->size = machine_read_code(reader->machine, place->pid, place->time,
                                       place->ip - code->anchor, code->bytes, code->anchor + REACH);
        if (code->size > code->anchor || code->anchor == 0)
            return;
    }
}

__attribute__((noinline)) static struct code_key key_by_content(struct code_reader *reader,
                                                                const struct code_place *place)
{
    struct nearby_code code;
    read_nearby(reader, place, &code);
    return (struct code_key){origin_for(reader, hash_bytes(code.bytes, code.size) | 1), code.anchor,
                             place->ip};
}

const struct mapping *code_reader_mapping(struct code_reader *reader,
                                          const struct code_place *place)
{
    return mapping_at(reader, place);
}

bool code_reader_is_executable(struct code_reader *reader, const struct code_place *place)
{
    const struct mapping *mapping = mapping_at(reader, place);
    return mapping && mapping->executable;
}

struct code_key code_reader_key(struct code_reader *reader, const struct code_place *place)
{
    const struct mapping *mapping = mapping_at(reader, place);
    if (mapping && mapping->binary)
        return (struct code_key){origin_for(reader, (uintptr_t)mapping->binary),
                                 mapping->start - mapping->file_offset, place->ip};
    return key_by_content(reader, place);
}

struct code_key code_reader_file_key(struct code_reader *reader, const struct code_place *place)
{
    const struct mapping *mapping = mapping_at(reader, place);
    if (mapping && mapping->binary)
        return (struct code_key){origin_for(reader, (uintptr_t)mapping->binary), 0,
                                 place->ip - mapping->start + mapping->file_offset};
    return key_by_content(reader, place);
}

bool code_reader_decode(struct code_reader *reader, const struct code_place *place,
                        struct insn *insn)
{
    uint8_t code[INSN_MAX_LENGTH];
    size_t size =
        machine_read_code(reader->machine, place->pid, place->time, place->ip, code, sizeof code);
    return insn_decode(reader->arch, code, size, place->ip, insn);
}

static const void *map_function(void *context, struct arena *arena, size_t *bytes)
{
    const struct function_code *code = context;
    const struct code_map *map =
        code_map_in_binary(code->binary, code->arch, code->start, code->size, arena);
    *bytes += map ? code_map_bytes(map) : 0;
    return map;
}

struct kernel_request {
    struct machine *machine;
    struct kernel_function function;
};

static const void *map_kernel_function(void *context, struct arena *arena, size_t *bytes)
{
    const struct kernel_request *request = context;
    *bytes += 3 * (size_t)request->function.size;
    return kernel_code_of(request->machine, &request->function, arena);
}

bool code_reader_kernel_region(struct code_reader *reader, uint64_t ip, struct code_region *region,
                               enum veil *veil)
{
    struct kernel_request request = {.machine = reader->machine};
    const struct kernel_function *function = &request.function;
    *region = (struct code_region){0};
    *veil = VEIL_NONE;
    if ((reader->arch != ARCH_X86_64 && reader->arch != ARCH_AARCH64) ||
        !machine_kernel_function(reader->machine, ip, &request.function) ||
        function->size > LONGEST_FUNCTION || ip - function->start >= function->size)
        return true;
    struct code_key key = {origin_for(reader, 0), function->start, function->size};
    code_cache_trim(&reader->functions);
    const struct kernel_code *code =
        code_cache_get(&reader->functions, &key, map_kernel_function, &request);
    if (!code)
        return false;
    *region = (struct code_region){code->map, function->start};
    *veil = (enum veil)code->veils[ip - function->start];
    return true;
}

/* Leaves the region empty where the binary does not say which function the place is in. */
static bool find_function(struct code_reader *reader, const struct code_place *place,
                          struct code_region *region)
{
    struct image_address image;
    uint64_t start, end;
    size_t available;
    if (!machine_image_address(reader->machine, place->pid, place->time, place->ip, &image) ||
        !binary_function_bounds(image.binary, image.address, &start, &end) ||
        end - start > LONGEST_FUNCTION)
        return true;
    struct function_code code = {reader->arch, image.binary, start, end - start};
    if (!binary_bytes(image.binary, start, &available) || available < code.size)
        return true;
    struct code_key key = {origin_for(reader, (uintptr_t)image.binary), start, end};
    code_cache_trim(&reader->functions);
    region->start = place->ip - (image.address - start);
    region->map = code_cache_get(&reader->functions, &key, map_function, &code);
    return region->map != NULL;
}

static bool map_nearby(struct code_reader *reader, const struct code_place *place,
                       struct code_region *region)
{
    arena_free(&reader->nearby);
    struct nearby_code *code = ARENA_NEW(&reader->nearby, struct nearby_code);
    if (!code)
        return false;
    read_nearby(reader, place, code);
    region->map = NULL;
    if (code->size <= code->anchor)
        return true;
    region->start = place->ip - code->anchor;
    /* So near the start of a mapping, too few bytes come before for their readings to agree. */
    const struct mapping *mapping = mapping_at(reader, place);
    if (mapping && mapping->start == region->start && code->anchor < SHORT_RUN_UP) {
        region->map = code_map_of_function(reader->arch, code->bytes, code->size, &reader->nearby);
        if (!region->map || code_region_has(region, place->ip))
            return region->map != NULL;
    }
    region->map =
        code_map_around(reader->arch, code->bytes, code->size, code->anchor, &reader->nearby);
    if (!region->map)
        return false;
    if (!code_region_has(region, place->ip))
        region->map = NULL;
    return true;
}

bool code_reader_region(struct code_reader *reader, const struct code_place *place,
                        struct code_region *region, bool *is_function)
{
    region->map = NULL;
    if (!find_function(reader, place, region))
        return false;
    *is_function = region->map && code_region_has(region, place->ip);
    return *is_function || map_nearby(reader, place, region);
}
