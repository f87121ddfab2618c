#include "synth/code_reader.h"

#include "base/hash.h"
#include "symbols/binary.h"

enum {
    LONGEST_FUNCTION = 256 * 1024,
    MOST_MAPPED_BYTES = 2 * 1024 * 1024,
    REACH = 256, /* each way, in code whose function is not known */
};

struct function_key {
    const struct binary *binary;
    uint64_t start, end;
};

struct mapped_function {
    struct function_key key;
    const struct code_map *map;
};

struct nearby_code {
    uint8_t bytes[2 * REACH];
    size_t size, anchor;
};

void code_reader_init(struct code_reader *reader, struct machine *machine)
{
    *reader =
        (struct code_reader){.machine = machine,
                             .arch = machine_arch(machine),
                             .functions = TABLE_OF(struct mapped_function, struct function_key)};
}

void code_reader_release(struct code_reader *reader)
{
    table_free(&reader->functions);
    arena_free(&reader->arena);
    reader->arena = (struct arena){0};
    reader->mapped_bytes = 0;
}

static const struct mapping *mapping_at(struct code_reader *reader, const struct code_place *place)
{
    size_t slot = hash_combine(place->pid, place->ip >> 16) % CODE_READER_SPANS;
    struct code_span *cached = &reader->spans[slot];
    const struct memory_span *span = &cached->span;
    if (!span->mapping || cached->pid != place->pid || place->ip < span->first_address ||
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
    for (;; code->anchor = code->anchor / 8 * 4) {
        code->size = machine_read_code(reader->machine, place->pid, place->time,
                                       place->ip - code->anchor, code->bytes, code->anchor + REACH);
        if (code->size > code->anchor || code->anchor == 0)
            return;
    }
}

struct code_key code_reader_key(struct code_reader *reader, const struct code_place *place)
{
    const struct mapping *mapping = mapping_at(reader, place);
    if (mapping && mapping->binary)
        return (struct code_key){(uintptr_t)mapping->binary, mapping->start - mapping->file_offset,
                                 place->ip};
    struct nearby_code code;
    read_nearby(reader, place, &code);
    return (struct code_key){hash_bytes(code.bytes, code.size) | 1, code.anchor, place->ip};
}

bool code_reader_decode(struct code_reader *reader, const struct code_place *place,
                        struct insn *insn)
{
    uint8_t code[INSN_MAX_LENGTH];
    size_t size =
        machine_read_code(reader->machine, place->pid, place->time, place->ip, code, sizeof code);
    return insn_decode(reader->arch, code, size, place->ip, insn);
}

static const struct code_map *map_function(struct code_reader *reader,
                                           const struct function_key *key, const uint8_t *code)
{
    struct mapped_function *function = table_insert(&reader->functions, key, NULL);
    if (function && !function->map) {
        function->map =
            code_map_of_function(reader->arch, code, key->end - key->start, &reader->arena);
        reader->mapped_bytes += key->end - key->start;
    }
    return function ? function->map : NULL;
}

/* Leaves the region empty where the binary does not say which function the place is in. */
static bool find_function(struct code_reader *reader, const struct code_place *place,
                          struct code_region *region)
{
    struct image_address image;
    struct function_key key;
    size_t size;
    if (!machine_image_address(reader->machine, place->pid, place->time, place->ip, &image) ||
        !binary_function_bounds(image.binary, image.address, &key.start, &key.end) ||
        key.end - key.start > LONGEST_FUNCTION || key.end == key.start)
        return true;
    const uint8_t *code = binary_bytes(image.binary, key.start, &size);
    if (!code || size < key.end - key.start)
        return true;
    key.binary = image.binary;
    region->start = place->ip - (image.address - key.start);
    region->map = map_function(reader, &key, code);
    return region->map != NULL;
}

bool code_reader_region(struct code_reader *reader, const struct code_place *place,
                        struct code_region *region, bool *is_function)
{
    if (reader->mapped_bytes > MOST_MAPPED_BYTES)
        code_reader_release(reader);
    region->map = NULL;
    if (!find_function(reader, place, region))
        return false;
    *is_function = region->map && code_region_has(region, place->ip);
    if (*is_function)
        return true;
    struct nearby_code code;
    read_nearby(reader, place, &code);
    region->map = NULL;
    if (code.size <= code.anchor)
        return true;
    region->start = place->ip - code.anchor;
    region->map = code_map_around(reader->arch, code.bytes, code.size, code.anchor, &reader->arena);
    reader->mapped_bytes += code.size;
    if (!region->map)
        return false;
    if (!code_region_has(region, place->ip))
        region->map = NULL;
    return true;
}
