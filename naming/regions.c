#include "naming/regions.h"

#include <string.h>

struct expression {
    Dwarf_Op *ops;
    size_t count;
};

static bool place_at(Dwarf_Die *variable, uint64_t pc, struct expression *place)
{
    Dwarf_Attribute location;
    return die_location(variable, DW_AT_location, &location) &&
           dwarf_getlocation_addr(&location, pc, &place->ops, &place->count, 1) == 1 &&
           place->count;
}

void region_note(struct dwarf_types *types, Dwarf_Die *function, uint64_t entry)
{
    const char *name = dwarf_diename(function);
    Dwarf_Die parameter, type, pointer, record;
    if (!name || !strstr(name, "._omp_fn.") || !die_first_child(function, &parameter) ||
        !die_reference(&parameter, DW_AT_type, &type) || dwarf_peel_type(&type, &pointer) != 0 ||
        !die_reference(&pointer, DW_AT_type, &record))
        return;
    struct parallel_region *region =
        store_insert(types->common.store, &types->regions, &record.addr, NULL);
    if (region)
        *region = (struct parallel_region){record.addr, *function, entry};
}

/* How many of the operations fetch the parameter, which is in a register or on the stack; or 0. */
static size_t fetches(const Dwarf_Op *parameter, const struct expression *place)
{
    const Dwarf_Op *op = place->ops;
    if (parameter->atom >= DW_OP_reg0 && parameter->atom <= DW_OP_reg31)
        return op->atom == parameter->atom - DW_OP_reg0 + DW_OP_breg0;
    bool is_same = op->atom == parameter->atom && op->number == parameter->number;
    return is_same && place->count > 1 && op[1].atom == DW_OP_deref ? 2 : 0;
}

static void add_member(struct type *record, Dwarf_Die *die, const struct expression *place,
                       size_t at, member_list *list, unsigned depth)
{
    struct name_store *store = record->types->store;
    const char *name = dwarf_diename(die);
    uint64_t offset = at == 1 ? place->ops->number : 0;
    if (at < place->count && place->ops[at].atom == DW_OP_plus_uconst)
        offset += place->ops[at++].number;
    bool is_referred_to = at < place->count && place->ops[at].atom == DW_OP_deref;
    if (!name || at + is_referred_to != place->count || offset >= record->size)
        return;
    struct type *type = type_of(dwarf_types_of(record), die, record->language);
    if (is_referred_to) {
        type = type_make(record, TYPE_POINTER, type, sizeof(uint64_t));
        type->is_reference = type->kind == TYPE_POINTER;
    }
    type = type_complete_below(type, depth);
    /* The data of the assumed-shape array "b" is "b.0". */
    struct member member = {store_printf(store, "%.*s", (int)strcspn(name, "."), name),
                            type,
                            offset,
                            type->size,
                            type->alignment,
                            .origin = store_copy(store, die, 1, sizeof *die)};
    STORE_PUSH(store, list, member);
}

void region_members(struct type *record, member_list *list, unsigned depth)
{
    const Dwarf_Die *entry = record->origin;
    const struct parallel_region *noted =
        table_find(&dwarf_types_of(record)->regions, &entry->addr);
    if (!noted)
        return;
    struct parallel_region region = *noted;
    Dwarf_Die first;
    struct expression parameter, place;
    if (!die_first_child(&region.function, &first) || !place_at(&first, region.entry, &parameter))
        return;
    DIE_EACH (die, &region.function) {
        size_t fetch = dwarf_tag(die) == DW_TAG_variable && place_at(die, region.entry, &place)
                           ? fetches(parameter.ops, &place)
                           : 0;
        if (fetch)
            add_member(record, die, &place, fetch, list, depth);
    }
}
