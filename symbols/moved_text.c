#include "symbols/moved_text.h"

#include <string.h>

#include "base/text.h"
#include "symbols/machine_private.h"

enum {
    COMPARED_BYTES = 64,
    MOST_STEPS = 4,
};

enum direction {
    EARLIER,
    BELOW,
    ABOVE
};

/* libhugetlbfs maps a nameless file. */
static bool may_be_copy(const struct mapping *mapping)
{
    if (mapping->binary)
        return text_ends_with(mapping->path, " (deleted)") && mapping->kind == MAPPING_FILE &&
               (strstr(mapping->path, "huge") || text_starts_with(mapping->path, "/memfd:"));
    return mapping->kind != MAPPING_STACK && (!mapping->shared || mapping->executable);
}

static const struct mapping *nearest_file(const struct machine *machine, uint32_t pid,
                                          uint64_t time, uint64_t address, struct memory_span span,
                                          enum direction direction)
{
    for (unsigned step = 0; step < MOST_STEPS; step++) {
        if (direction == EARLIER && span.first_time <= 1)
            break;
        if (direction == EARLIER)
            time = span.first_time - 1;
        else
            address = direction == BELOW ? span.first_address - 1 : span.last_address + 1;
        machine_span(machine, pid, time, address, &span);
        if (span.mapping && span.mapping->kind == MAPPING_FILE && !may_be_copy(span.mapping))
            return span.mapping;
    }
    return NULL;
}

static bool has_code(const struct image_address *image, const uint8_t *code, size_t size)
{
    size_t available;
    const uint8_t *own = binary_bytes(image->binary, image->address, &available);
    return own && memcmp(own, code, (size_t)min_u64(size, available)) == 0;
}

bool moved_image_address(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                         const struct memory_span *span, struct image_address *image)
{
    const struct space *space =
        may_be_copy(span->mapping) ? spaces_find(&machine->spaces, pid, time) : NULL;
    if (!space)
        return false;
    uint8_t code[COMPARED_BYTES];
    size_t size = span->mapping->executable ? captured_code_read(&machine->captured_code, pid, time,
                                                                 address, code, sizeof code)
                                            : 0;
    /* A program is never unloaded, so whatever lies in its place is its own. */
    if (binary_place(&space->program, address, image))
        return size ? has_code(image, code, size)
                    : !jit_names_find(&machine->jit_names, pid, time, address);
    /* A library may have been, unseen, so only the code that the recorder copied can tell. */
    for (enum direction direction = EARLIER; size && direction <= ABOVE; direction++)
        if (binary_place(nearest_file(machine, pid, time, address, *span, direction), address,
                         image) &&
            has_code(image, code, size))
            return true;
    return false;
}
