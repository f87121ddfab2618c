#include "base/hash.h"
#include "naming/registers/locks.h"
#include "naming/registers/moment.h"
#include "naming/registers/variables.h"

uint64_t moment_identity(struct code_moment at, uint8_t reg)
{
    uint64_t hash = hash_combine(hash_u64(at.pc), reg);
    for (const struct activation *up = at.activation; up->caller; up = up->caller)
        hash = hash_combine(hash, up->call);
    return hash | 1;
}

void walk_register(struct code_moment at, uint8_t reg, struct value *value)
{
    const struct routine *routine = at.activation->routine;
    struct frame_address frame;
    value_set_constant(value, routine->module, 0);
    if (reg == REGISTER_NONE)
        return;
    if (!routine_frame_address(routine, at.pc, insn_dwarf_register(routine->arch, reg), &frame)) {
        walk_cell(at, &(struct value_holder){.reg = reg}, value);
        return;
    }
    value->kind = NUMBER_FRAME;
    value->anchor = frame.anchor;
    value->number.offset = (uint64_t)frame.offset;
}

/* A definition in a loop is worked out twice; the difference between the rounds is its stride. */
static void cell_after(struct code_moment at, const struct value_holder *cell, struct value *value)
{
    struct definition_walk *walk = at.walk;
    for (size_t i = 0; i < walk->depth; i++) {
        struct open_definition *open = &walk->open[i];
        if (open->activation == at.activation && open->pc == at.pc && open->reg == cell->reg) {
            open->is_in_loop = true;
            *value = open->assumed ? *open->assumed : (struct value){.kind = NUMBER_PENDING};
            return;
        }
    }
    if (walk->depth == MAX_DEPTH || walk->budget < COST_OF_STEP) {
        value_set_unknown(value, 0);
        return;
    }
    walk->budget -= COST_OF_STEP;
    struct open_definition *open = &walk->open[walk->depth++];
    *open = (struct open_definition){at.activation, at.pc, cell->reg, NULL, false};
    walk_effect(at, cell, value);
    if (open->is_in_loop) {
        struct value again;
        open->assumed = value;
        walk_effect(at, cell, &again);
        value_merge(value, &again);
    }
    walk->depth--;
}

static void cell_at_entry(struct code_moment at, uint8_t reg, struct value *value)
{
    const struct activation *activation = at.activation;
    const struct routine *routine = activation->routine;
    at.pc = routine->start;
    value_set_unknown(value, moment_identity(at, reg));
    if (reg == REGISTER_NONE || routine->is_fragment)
        return;
    if (activation->caller) {
        struct code_moment call = {at.walk, activation->caller, activation->call};
        walk_register(call, reg, value);
        walk_leave_frame(call, value);
        for (size_t i = 0; i < value->count; i++) {
            value->pointers[i].distance += CALLER_DISTANCE;
            value->pointers[i].is_from_caller = true;
        }
    } else {
        at.walk->needs_caller = true;
    }
    if (reg == argument_register(routine->arch, 0))
        lock_add_argument(routine, value);
}

static void add_variables(struct code_moment at, uint8_t reg, const uint64_t *pcs, size_t count,
                          struct value *value)
{
    const struct routine *routine = at.activation->routine;
    if (reg == REGISTER_NONE || value->kind == NUMBER_PENDING)
        return;
    struct value further = *value;
    value->count = 0;
    variables_in_register(routine, insn_dwarf_register(routine->arch, reg), pcs, count, value);
    for (size_t i = 0; i < further.count; i++)
        value_add_pointer(value, &further.pointers[i]);
}

void walk_cell(struct code_moment at, const struct value_holder *cell, struct value *value)
{
    const struct routine *routine = at.activation->routine;
    struct definitions found;
    struct value one;
    struct insn insn;
    definitions_find(routine, at.pc, cell, &at.walk->budget, &found);
    *value = (struct value){.kind = NUMBER_PENDING};
    if (found.is_incomplete || !(found.count + found.reaches_entry)) {
        value_set_unknown(value, moment_identity(at, cell->reg));
        found.count = found.reaches_entry = 0;
    }
    if (found.reaches_entry) {
        cell_at_entry(at, cell->reg, value);
        add_variables(at, cell->reg, &routine->start, 1, value);
        walk_stored_copies((struct code_moment){at.walk, at.activation, routine->start}, cell->reg,
                           value);
    }
    uint64_t identity = found.reaches_entry;
    for (size_t i = 0; i < found.count; i++) {
        struct code_moment then = {at.walk, at.activation, found.pcs[i]};
        cell_after(then, cell, &one);
        if (code_region_decode(&routine->code, then.pc, &insn)) {
            then.pc += insn.length;
            add_variables(then, cell->reg, &then.pc, 1, &one);
            walk_stored_copies(then, cell->reg, &one);
        }
        value_merge(value, &one);
        identity +=
            moment_identity((struct code_moment){at.walk, at.activation, found.pcs[i]}, cell->reg)
            << 1;
    }
    if (!value->unknown && found.count)
        value->unknown = identity | 1;
    add_variables(at, cell->reg, found.witnesses, found.witness_count, value);
}

static const struct insn_access *choose_access(const struct insn *insn, bool is_store)
{
    const struct insn_access *chosen = NULL;
    for (unsigned i = 0; i < insn->access_count; i++) {
        const struct insn_access *access = &insn->accesses[i];
        if (insn->access_count > 1 && !(is_store ? access->writes : access->reads))
            continue;
        /* Nothing tells which of two reads was sampled. */
        if (chosen)
            return NULL;
        chosen = access;
    }
    return chosen;
}

static void keep_value(struct code_moment at, struct value *value, struct walk_result *result)
{
    const struct routine *routine = at.activation->routine;
    result->is_on_stack = value->kind == NUMBER_FRAME;
    result->is_on_goroutine_stack = result->is_on_stack && routine->language == LANGUAGE_GO;
    result->needs_caller = at.walk->needs_caller;
    walk_leave_frame(at, value);
    result->pointers.items =
        store_copy(routine->module->store, value->pointers, value->count, sizeof *value->pointers);
    result->pointers.count = result->pointers.items ? value->count : 0;
}

const struct walk_result *walk_argument(const struct activation *activation, uint64_t pc,
                                        uint16_t size)
{
    const struct routine *routine = activation->routine;
    struct walk_result *result = STORE_NEW(routine->module->store, struct walk_result);
    if (!result || !code_region_has(&routine->code, pc))
        return result;
    struct definition_walk walk = {.budget = BUDGET};
    struct code_moment at = {&walk, activation, pc};
    struct value value;
    walk_register(at, argument_register(routine->arch, 0), &value);
    result->size = size;
    result->global = value_is_constant(&value) ? value.number.offset : 0;
    keep_value(at, &value, result);
    return result;
}

const struct walk_result *walk_access(const struct activation *activation, uint64_t pc,
                                      bool is_store)
{
    const struct routine *routine = activation->routine;
    struct name_store *store = routine->module->store;
    struct walk_result *result = STORE_NEW(store, struct walk_result);
    const struct insn_access *access;
    struct insn insn;
    if (!result || !code_region_has(&routine->code, pc) ||
        !code_region_decode(&routine->code, pc, &insn) ||
        !(access = choose_access(&insn, is_store)))
        return result;
    struct definition_walk walk = {.budget = BUDGET};
    struct code_moment at = {&walk, activation, pc};
    struct value value;
    walk_expression(at, &access->address, &value);
    if (access->is_bit_string) {
        struct value word;
        value_set_unknown(&word, 0);
        value_multiply(&word, access->size);
        value_add(&value, &word);
    }
    result->size = access->size;
    result->is_thread_local = access->address.thread_local;
    keep_value(at, &value, result);
    return result;
}
