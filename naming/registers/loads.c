/* Values that pass through memory. */
#include <string.h>

#include "naming/registers/linkage.h"
#include "naming/registers/moment.h"
#include "naming/registers/variables.h"
#include "naming/vocabulary.h"

enum {
    MAX_COPIES = 4,
    MAX_COPY_DISTANCE = 24,
};

/* A frame address means nothing in another function, so its variables are looked up first. */
void walk_leave_frame(struct code_moment at, struct value *value)
{
    if (value->kind != NUMBER_FRAME)
        return;
    variables_at_address(at.activation->routine, at.pc, value);
    size_t count = value->count;
    value_set_unknown(value, 0);
    value->count = count;
}

static bool constructs_guard(const struct routine *routine, uint64_t pc)
{
    struct link_target target;
    struct symbol symbol;
    if (!linkage_branch_target(routine->module, pc, &target))
        return false;
    if (!target.name && binary_symbol(routine->module->binary, target.address, &symbol))
        target.name = symbol.name;
    return target.name && (strstr(target.name, "EC1E") || strstr(target.name, "EC2E")) &&
           is_lock_guard(demangle(routine->module->store, target.name));
}

/* The call that last constructed the guard before `at`, or 0. */
static uint64_t guard_construction(struct code_moment at, const struct pointer *guard)
{
    const struct routine *routine = at.activation->routine;
    uint64_t found = 0, end = at.pc;
    struct insn insn;
    struct value object;
    for (at.pc = routine->start;
         at.pc <= end && at.walk->budget && code_region_decode(&routine->code, at.pc, &insn);
         at.pc += insn.length) {
        at.walk->budget--;
        if (insn.flow != FLOW_CALL || !constructs_guard(routine, at.pc))
            continue;
        walk_register(at, argument_register(routine->arch, 0), &object);
        variables_at_address(routine, at.pc, &object);
        for (size_t i = 0; i < object.count; i++)
            if (object.pointers[i].source == guard->source)
                found = at.pc;
    }
    return found;
}

/* Without optimisation a lock guard keeps its mutex in memory, where its constructor put it. */
static bool load_from_guard(struct code_moment at, const struct pointer *guard, struct value *value)
{
    if (!guard->is_on_stack || guard->at.offset || !is_lock_guard(guard->type->core->name))
        return false;
    for (;; at = (struct code_moment){at.walk, at.activation->caller, at.activation->call}) {
        uint64_t call = guard_construction(at, guard);
        if (call) {
            at.pc = call;
            walk_register(at, argument_register(at.activation->routine->arch, 1), value);
            walk_leave_frame(at, value);
        }
        if (call || !at.activation->caller)
            return call;
    }
}

static void add_loaded(const struct value *address, struct value *value)
{
    struct pointer loaded;
    for (size_t i = 0; i < address->count; i++)
        if (pointer_load(&address->pointers[i], &loaded))
            value_add_pointer(value, &loaded);
}

void walk_load(struct code_moment at, const struct insn_access *access, struct value *value)
{
    const struct routine *routine = at.activation->routine;
    struct value address, stored;
    struct link_target link;
    value_set_unknown(value, moment_identity(at, 0) + 2 * (uint64_t)access->address.displacement);
    if (access->size != sizeof(uint64_t))
        return;
    walk_expression(at, &access->address, &address);
    if (address.kind == NUMBER_PENDING) {
        value->kind = NUMBER_PENDING;
        return;
    }
    if (value_is_constant(&address) && address.module &&
        linkage_slot(address.module, address.number.offset, &link)) {
        if (link.address)
            value_set_constant(value, address.module, link.address);
        else if (link.name)
            variables_imported(routine, at.pc, link.name, value);
        return;
    }
    variables_at_address(routine, at.pc, &address);
    for (size_t i = 0; i < address.count; i++)
        if (load_from_guard(at, &address.pointers[i], value))
            break;
    add_loaded(&address, value);
    if (address.kind != NUMBER_FRAME || address.number.stride)
        return;
    variables_behind_slot(routine, at.pc, &address, value);
    struct value_holder slot = {REGISTER_NONE, {address.anchor, (int64_t)address.number.offset}};
    walk_cell(at, &slot, &stored);
    if (stored.kind == NUMBER_PENDING && !value->count)
        value->kind = NUMBER_PENDING;
    for (size_t i = 0; i < stored.count; i++)
        value_add_pointer(value, &stored.pointers[i]);
    /* A constant that was stored may have been changed since, through the variable's address. */
    if (stored.kind == NUMBER_FRAME || (stored.kind == NUMBER_PLAIN && stored.number.stride) ||
        (stored.kind == NUMBER_PLAIN && !address.count) || stored.number.offset > UINT8_MAX) {
        value->kind = stored.kind;
        value->number = stored.number;
        value->anchor = stored.anchor;
        value->module = stored.module;
        value->unknown = stored.unknown ? stored.unknown : value->unknown;
    }
}

/*
 * Without optimisation, Rust and Go store a value in its variable for the debugger alone, and go on
 * with a copy. `at` is the moment just after the register got its value.
 */
void walk_stored_copies(struct code_moment at, uint8_t reg, struct value *value)
{
    const struct routine *routine = at.activation->routine;
    struct frame_address slots[MAX_COPIES];
    size_t count = 0;
    struct insn insn;
    if ((routine->language != LANGUAGE_RUST && routine->language != LANGUAGE_GO) ||
        reg == REGISTER_NONE || value->kind == NUMBER_PENDING)
        return;
    for (unsigned i = 0; i < MAX_COPY_DISTANCE && count < MAX_COPIES &&
                         code_region_decode(&routine->code, at.pc, &insn) &&
                         insn.flow == FLOW_NEXT && !(insn.written & BIT(reg));
         i++, at.pc += insn.length) {
        const struct address_expression *address = &insn.accesses[0].address;
        if (insn_copies(&insn, OPERAND_MEMORY, reg) && address->base != REGISTER_NONE &&
            address->index == REGISTER_NONE &&
            routine_frame_address(routine, at.pc, insn_dwarf_register(routine->arch, address->base),
                                  &slots[count]))
            slots[count++].offset += address->displacement;
    }
    while (count--) {
        struct value slot = {.kind = NUMBER_FRAME,
                             .anchor = slots[count].anchor,
                             .number = {(uint64_t)slots[count].offset, 0}};
        variables_at_address(routine, at.pc, &slot);
        add_loaded(&slot, value);
    }
}
