/* Types as the rest of the program sees them: plain data, with no reader behind it. */
#include <string.h>

#include "base/limits.h"
#include "base/short_name.h"
#include "base/text.h"
#include "naming/types.h"

enum {
    /* Of the anonymous records that a declaration spells out. */
    MAX_SPELLED_DEPTH = 3,
    MAX_SPELLED_MEMBERS = 16,
    MAX_SPELLED_TYPE = 120, /* characters */
};

static const char *spell_member(const struct type *record, const struct member *member,
                                unsigned depth);

/* What a declaration has before the name, with the members of a record that has no name itself. */
static const char *spelled_out(const struct type *type, unsigned depth)
{
    static const char gap[] = "{...}";
    const char *at = strstr(type->before, gap);
    const struct type *record = type;
    while (at && (record->kind == TYPE_ARRAY || record->kind == TYPE_ALIAS))
        record = record->target;
    if (!at || record->kind != TYPE_RECORD || !record->is_anonymous || record->is_closure ||
        depth == MAX_SPELLED_DEPTH || record->members.count > MAX_SPELLED_MEMBERS)
        return type->before;
    struct buffer text = {0};
    buffer_append(&text, type->before, (size_t)(at + 1 - type->before));
    VEC_EACH (member, &record->members) {
        const char *declaration = spell_member(record, member, depth + 1);
        if (declaration)
            buffer_printf(&text, " %s;", declaration);
    }
    buffer_printf(&text, " }%s", at + strlen(gap));
    return store_text(type->types->store, &text);
}

static const char *spell_member(const struct type *record, const struct member *member,
                                unsigned depth)
{
    struct name_store *store = record->types->store;
    const struct type *type = member->type;
    if (!member->name)
        return spelled_out(type, depth);
    if (record->language == LANGUAGE_RUST)
        return store_printf(store, "%s: %s", member->name, type->name);
    if (record->language == LANGUAGE_GO)
        return member->is_embedded ? type->name
                                   : store_printf(store, "%s %s", member->name, type->name);
    if (record->language == LANGUAGE_FORTRAN)
        return store_printf(store, "%s :: %s%s", type->before, member->name, type->after);
    if (text_starts_with(member->name, "_vptr.") || text_starts_with(member->name, "_vptr$"))
        return NULL;
    if (member->bit_size)
        return store_printf(store, "%s %s : %u", type->name, member->name, member->bit_size);
    bool is_joined = text_ends_with(type->before, "*") || text_ends_with(type->before, "&");
    const char *before = spelled_out(type, depth);
    /* Nobody wrote such a type out. */
    if (strchr(before, '<') && (strlen(before) > MAX_SPELLED_TYPE || strstr(before, ELLIPSIS)))
        before = store_printf(store, "%.*s</* as before */>", (int)strcspn(before, "<"), before);
    return store_printf(store, "%s%s%s%s", before, is_joined ? "" : " ", member->name, type->after);
}

static bool ends_in_array(const struct type *type)
{
    for (unsigned depth = 0; depth < LIMIT_TYPE_DEPTH && type->has_arrays; depth++) {
        type = type->core;
        if (type->kind == TYPE_ARRAY || !type->members.count || type->is_library)
            return type->kind == TYPE_ARRAY && type->count <= 1;
        type = type->members.items[type->members.count - 1].type;
    }
    return false;
}

static const struct declaration *member_declaration(const struct type *record,
                                                    const struct member *member)
{
    static const struct declaration nowhere = {.scope = SCOPE_MEMBER, .is_library = true};
    void *origin =
        member->name || member->is_base_class ? member->origin : member->type->core->origin;
    const struct declaration *declared = type_declaration(record, origin);
    return declared ? declared : &nowhere;
}

static void describe_record(struct type *record, struct type_layout *layout)
{
    size_t count = record->members.count;
    struct type_member *members = store_array(record->types->store, count, sizeof *members);
    const struct declaration *declared = type_declaration(record, record->origin);
    if (!members || !declared)
        return;
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &record->members.items[i];
        size_t rank = record->language == LANGUAGE_RUST ? member->rank : i;
        members[rank] = (struct type_member){
            .name = member->is_base_class ? member->type->name : member->name,
            .declaration = spell_member(record, member, 0),
            .declared = member_declaration(record, member),
            .type = type_layout_of(member->type),
            .offset = member->offset,
            .size = member->size,
            .alignment = member->alignment,
            .bit_size = member->bit_size,
            .is_base_class = member->is_base_class,
        };
        if (!members[rank].type)
            return;
    }
    layout->members.items = members;
    layout->members.count = count;
    layout->declared = declared;
    layout->is_union = record->members_overlap;
    layout->is_packed = record->is_packed;
    layout->is_owned = !record->is_library && !record->is_closure && !declared->is_library;
    layout->ends_in_array = record->language != LANGUAGE_RUST &&
                            language_can_align(record->language) && ends_in_array(record);
    if (layout->is_owned && record->types->reader->alignable_to)
        layout->alignable_to = record->types->reader->alignable_to(record);
}

const struct type_layout *type_layout_of(struct type *type)
{
    if (type->layout)
        return type->layout;
    struct type *core = type->core;
    struct type_layout *layout = STORE_NEW(type->types->store, struct type_layout);
    type->layout = layout;
    if (!layout)
        return NULL;
    if (core != type && type_layout_of(core))
        *layout = *core->layout;
    else if (core->kind == TYPE_RECORD)
        describe_record(core, layout);
    else if (core->kind == TYPE_ARRAY)
        layout->element = type_layout_of(core->target);
    layout->name = core->kind == TYPE_RECORD ? type_record_name(type) : type->name;
    layout->size = core->size;
    layout->alignment = core->alignment;
    layout->is_primitive = type->is_primitive;
    layout->is_owned &= !type->is_primitive;
    /* Names of one record are told to be the same by their address. */
    if (core != type && core->layout && core->is_primitive == type->is_primitive &&
        text_compare(core->layout->name, layout->name) == 0)
        type->layout = core->layout;
    return type->layout;
}
