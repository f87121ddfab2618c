#include "naming/registers/variables.h"

#include <ctype.h>
#include <string.h>

#include "naming/declaration.h"
#include "naming/go.h"
#include "naming/neighbours.h"
#include "naming/vocabulary.h"

static bool is_users_name(const struct routine *routine, Dwarf_Die *function, const char *name)
{
    return name && (isalpha((uint8_t)name[0]) || (name[0] == '_' && name[1] != '_')) &&
           strcmp(name, "this") != 0 && !routine->module->is_library &&
           !is_library_file(die_file(function, DW_AT_decl_file)) &&
           !(routine->language == LANGUAGE_GO && is_go_library(dwarf_diename(function)));
}

/* A pointer to the variable itself, wherever it is kept. */
static struct pointer variable_of(const struct routine *routine, const struct variable_place *place)
{
    struct module *module = routine->module;
    Dwarf_Die variable = place->variable, function = place->function;
    const char *name = dwarf_diename(&variable), *home = module_function_name(module, &function);
    struct type *type = type_of(&module->types, &variable, routine->language);
    /* Go describes a variable that escaped to the heap as a pointer, "&total". */
    if (name && name[0] == '&' && type->kind == TYPE_POINTER) {
        name++;
        type = type_make(type, TYPE_POINTER, type->target, sizeof(uint64_t));
        type->is_reference = type->kind == TYPE_POINTER;
    }
    bool is_named = is_users_name(routine, &function, name);
    return (struct pointer){
        .type = type,
        .at = {place->piece_offset, 0},
        .name =
            is_named ? store_printf(module->store, "%.*s", (int)strcspn(name, "."), name) : NULL,
        .declared = is_named ? declaration_at(&module->types, &variable, routine->language) : NULL,
        .quality = is_named ? NAME_LOCAL : NAME_NONE,
        .names_object = true,
        .is_variable = true,
        .is_on_stack = true,
        .function = home,
        .source = store_printf(module->store, "the variable %s in %s()", name ? name : "?",
                               home ? home : "?"),
        .distance = -(int)place->inlining,
    };
}

/* The parameter of an inlined wrapper such as spin_lock() says nothing about which lock it is. */
static void add_held_pointer(const struct routine *routine, const struct variable_place *place,
                             struct value *value)
{
    struct pointer variable = variable_of(routine, place), held;
    Dwarf_Die die = place->variable;
    if (!pointer_load(&variable, &held))
        return;
    if (place->inlining && dwarf_tag(&die) == DW_TAG_formal_parameter &&
        held.quality == NAME_LOCAL && !held.holder) {
        held.function = NULL;
        if (type_complete(held.type)->is_primitive) {
            held.name = NULL;
            held.quality = NAME_NONE;
        }
    }
    held.at.offset = (uint64_t)-place->offset;
    value_add_pointer(value, &held);
}

static void add_object(const struct routine *routine, const struct variable_place *place,
                       struct progression at, bool is_on_stack, struct value *value)
{
    struct pointer variable = variable_of(routine, place);
    variable.at = (struct progression){place->piece_offset + at.offset, at.stride};
    variable.is_on_stack = variable.is_variable = is_on_stack;
    if (variable.name)
        variable.quality = NAME_STORED;
    value_add_pointer(value, &variable);
}

static bool holds_at(const struct variable_place *place, uint64_t pc)
{
    return pc >= place->start && pc < place->end;
}

void variables_in_register(const struct routine *routine, int number, const uint64_t *pcs,
                           size_t count, struct value *value)
{
    VEC_EACH (place, &routine->places) {
        if (place->base != number || place->kind == PLACE_INDIRECT)
            continue;
        size_t at = 0;
        while (at < count && !holds_at(place, pcs[at]))
            at++;
        if (at < count && place->kind == PLACE_VALUE)
            add_held_pointer(routine, place, value);
        else if (at < count && !place->piece_size)
            add_object(routine, place, (struct progression){(uint64_t)-place->offset, 0}, false,
                       value);
    }
}

/* How far into the place the frame address lies. */
static bool offset_in_place(const struct routine *routine, uint64_t pc,
                            const struct variable_place *place, const struct value *address,
                            uint64_t *offset)
{
    struct frame_address base;
    if (!holds_at(place, pc) || !routine_frame_address(routine, pc, place->base, &base) ||
        base.anchor != address->anchor)
        return false;
    *offset = address->number.offset - (uint64_t)(base.offset + place->offset);
    return (int64_t)*offset >= 0;
}

static void add_stack_variables(const struct routine *routine, uint64_t pc, struct value *value)
{
    VEC_EACH (place, &routine->places) {
        uint64_t offset, size = place->piece_size;
        Dwarf_Die die = place->variable;
        if (place->kind != PLACE_MEMORY || !offset_in_place(routine, pc, place, value, &offset))
            continue;
        if (!size)
            size = type_complete(type_of(&routine->module->types, &die, routine->language))->size;
        if (offset < size)
            add_object(routine, place, (struct progression){offset, value->number.stride}, true,
                       value);
    }
}

static void add_named_global(struct type *type, const char *name,
                             const struct declaration *declared, struct progression at,
                             struct value *value)
{
    struct pointer pointer = {
        .type = type,
        .at = at,
        .name = name,
        .declared = declared,
        .quality = NAME_STORED,
        .names_object = true,
        .is_variable = true,
        .source = store_printf(type->types->store, "the global %s", name),
    };
    value_add_pointer(value, &pointer);
}

static void add_global(const struct routine *routine, uint64_t pc, struct value *value)
{
    struct module *module = value->module;
    struct progression at = value->number;
    const struct global *global =
        module_global(module, at.offset, module == routine->module ? pc : 0);
    if (!global || !global->type)
        return;
    at.offset += global->piece_offset - global->start;
    add_named_global(global->type, global->name, global->declared, at, value);
}

void variables_imported(const struct routine *routine, uint64_t pc, const char *symbol,
                        struct value *value)
{
    struct module *module = routine->module;
    Dwarf_Die die;
    const char *name;
    /* Clang does not describe a variable that it only declares. */
    if (!debug_declaration(module->info, symbol, pc, &die))
        module = neighbours_describe(module, symbol, &die);
    if (module && (name = debug_qualified_name(module->info, &die)))
        add_named_global(type_of(&module->types, &die, routine->language), name, NULL,
                         (struct progression){0}, value);
}

void variables_at_address(const struct routine *routine, uint64_t pc, struct value *value)
{
    /* With a stride of 1, the unknown part is the pointer and the number only a displacement. */
    if (value->kind == NUMBER_FRAME)
        add_stack_variables(routine, pc, value);
    else if (value->kind == NUMBER_PLAIN && value->module && value->number.stride != 1)
        add_global(routine, pc, value);
}

void variables_behind_slot(const struct routine *routine, uint64_t pc, const struct value *address,
                           struct value *value)
{
    uint64_t offset;
    VEC_EACH (place, &routine->places)
        if (place->kind == PLACE_INDIRECT &&
            offset_in_place(routine, pc, place, address, &offset) && !offset)
            add_object(routine, place, (struct progression){0}, false, value);
}

void variables_returned(const struct routine *routine, struct value *value)
{
    struct module *module = routine->module;
    Dwarf_Die function = routine->die;
    if (!routine->has_debug_info)
        return;
    const struct type *type =
        type_complete(type_of(&module->types, &function, routine->language))->core;
    if (type->kind != TYPE_POINTER)
        return;
    const char *name = module_function_name(module, &function);
    struct pointer pointer = {
        .type = type->target,
        .source = store_printf(module->store, "the result of %s()", name ? name : "?"),
    };
    value_add_pointer(value, &pointer);
}
