#include "naming/fortran.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum {
    MOST_DIMENSIONS = 15,
    /* GCC's descriptor: the address, 32 bytes about the whole, and a stride and bounds for each. */
    DESCRIPTOR_HEAD = 40,
    DESCRIPTOR_DIMENSION = 24,
};

/* With a count of 0, only the running program knows the bounds. */
struct dimension {
    int64_t first;
    uint64_t count;
};

const char *fortran_scalar_name(struct name_store *store, const char *name)
{
    const char *kind = strstr(name, "(kind=");
    if (!kind || text_starts_with(name, "character"))
        return name;
    return store_printf(store, "%.*s(%s", (int)(kind - name), name, kind + strlen("(kind="));
}

/* GCC writes a negative bound as signed data, and any other as unsigned. */
static bool read_bound(Dwarf_Die *subrange, unsigned attribute, int64_t *bound)
{
    uint64_t number;
    if (!die_number(subrange, attribute, &number))
        return false;
    *bound = (int64_t)number;
    return *bound > INT32_MIN && *bound < (int64_t)BIT(48);
}

static struct dimension read_dimension(Dwarf_Die *subrange)
{
    int64_t first = 1, last;
    bool is_known = (!dwarf_hasattr(subrange, DW_AT_lower_bound) ||
                     read_bound(subrange, DW_AT_lower_bound, &first)) &&
                    read_bound(subrange, DW_AT_upper_bound, &last) && last >= first;
    return is_known ? (struct dimension){first, (uint64_t)(last - first) + 1}
                    : (struct dimension){0};
}

static void spell_array(struct type *type, const struct type *element,
                        const struct dimension *dimensions, size_t rank)
{
    struct name_store *store = type->types->store;
    struct buffer text = {0};
    for (const struct dimension *at = dimensions; at < dimensions + rank; at++) {
        buffer_puts(&text, at == dimensions ? "(" : ",");
        if (at->count && at->first != 1)
            buffer_printf(&text, "%" PRId64 ":", at->first);
        if (at->count)
            buffer_printf(&text, "%" PRId64, at->first + (int64_t)at->count - 1);
        else
            buffer_puts(&text, ":");
    }
    buffer_puts(&text, ")");
    type->before = element->name;
    type->after = store_text(store, &text);
    type->name = store_printf(store, "%s %s", type->before, type->after);
}

/* The first subscript varies fastest, so it is the innermost array's. */
static void nest_dimensions(struct type *type, const struct dimension *dimensions, size_t rank)
{
    const struct type *element = type->target;
    struct type *inner = type->target;
    for (size_t i = 0; i < rank; i++) {
        struct type *level = i + 1 < rank ? STORE_NEW(type->types->store, struct type) : type;
        if (!level)
            return;
        *level = *type;
        level->target = inner;
        level->count = dimensions[i].count;
        level->first_index = dimensions[i].first;
        level->is_column = level != type;
        spell_array(level, element, dimensions, i + 1);
        inner = level;
    }
}

void fortran_read_array(struct type *type)
{
    struct dimension dimensions[MOST_DIMENSIONS] = {{0}};
    size_t rank = 0, known = 0;
    DIE_EACH (child, type->origin) {
        if (dwarf_tag(child) == DW_TAG_subrange_type && rank < MOST_DIMENSIONS) {
            dimensions[rank] = read_dimension(child);
            known += dimensions[rank++].count != 0;
        }
    }
    type->kind = TYPE_ARRAY;
    type->rank = (uint8_t)max_u64(rank, 1);
    if (dwarf_hasattr(type->origin, DW_AT_data_location)) {
        type->kind = TYPE_RECORD;
        type->is_library = type->is_descriptor = true;
        type->stated_size = DESCRIPTOR_HEAD + DESCRIPTOR_DIMENSION * rank;
    }
    if (type->is_descriptor || known < type->rank)
        spell_array(type, type->target, dimensions, type->rank);
    else
        nest_dimensions(type, dimensions, rank);
    if (type->is_descriptor && dwarf_hasattr(type->origin, DW_AT_allocated))
        type->before = store_printf(type->types->store, "%s, allocatable", type->before);
    else if (type->is_descriptor && dwarf_hasattr(type->origin, DW_AT_associated))
        type->before = store_printf(type->types->store, "%s, pointer", type->before);
}

void fortran_descriptor_members(struct type *descriptor, member_list *list, unsigned depth)
{
    uint64_t word = sizeof(uint64_t);
    struct type *address = type_make(descriptor, TYPE_POINTER, descriptor->target, word);
    struct type *bounds = type_make(descriptor, TYPE_SCALAR, NULL, descriptor->size - word);
    struct member members[] = {
        {"address", type_complete_below(address, depth), 0, word, .alignment = word},
        {"bounds", type_complete_below(bounds, depth), word, bounds->size, .alignment = word},
    };
    for (size_t i = 0; i < COUNT_OF(members); i++)
        STORE_PUSH(descriptor->types->store, list, members[i]);
}

/* The variables of a procedure that was inlined have no addresses, and lie as GCC lays them out. */
void fortran_common_members(struct type *block, member_list *list, unsigned depth)
{
    uint64_t start = 0, end = 0, address;
    DIE_EACH (die, block->origin) {
        if (dwarf_tag(die) != DW_TAG_variable)
            continue;
        struct type *type =
            type_complete_below(type_of(dwarf_types_of(block), die, block->language), depth);
        uint64_t offset = align_up(end, type->alignment);
        if (debug_fixed_address(die, &address)) {
            start = list->count ? start : address;
            offset = (address - start) % BIT(48);
        }
        struct member member = {dwarf_diename(die),
                                type,
                                offset,
                                type->size,
                                type->alignment,
                                .origin = store_copy(block->types->store, die, 1, sizeof *die)};
        STORE_PUSH(block->types->store, list, member);
        end = max_u64(end, offset + type->size);
    }
    VEC_EACH (member, list)
        block->size = max_u64(block->size, align_up(end, member->alignment));
}

void fortran_read_common_block(struct type *type)
{
    const char *name = dwarf_diename(type->origin);
    type->kind = TYPE_RECORD;
    type->name = type->before =
        store_printf(type->types->store, "/%s/", name && strcmp(name, "__BLNK__") != 0 ? name : "");
}
