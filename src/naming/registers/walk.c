#include "naming/registers/walk.h"

#include "base/hash.h"
#include "decoder/insn/dataflow.h"
#include "naming/registers/definitions.h"
#include "naming/registers/linkage.h"
#include "naming/registers/variables.h"
#include "naming/vocabulary.h"

enum {
    BUDGET = 20000, /* instructions read for one address */
    COST_OF_STEP = 20,
    MAX_DEPTH = 48,
    MAX_CALLEE_SIZE = 768,
    CALLER_DISTANCE = 1000,
    MAX_COPIES = 4,
    MAX_COPY_DISTANCE = 24,
};

/* A definition that is being worked out, and what to assume when a loop leads back to it. */
struct open_definition {
    const struct activation *activation;
    uint64_t pc;
    uint8_t reg;
    const struct value *assumed; /* NULL in the first round */
    bool is_in_loop;
};

struct walk {
    unsigned budget;
    struct open_definition open[MAX_DEPTH];
    size_t depth;
    bool needs_caller;
};

/* The moment before an instruction runs. */
struct moment {
    struct walk *walk;
    const struct activation *activation;
    uint64_t pc;
};

static void cell_before(struct moment at, const struct cell *cell, struct value *value);

static uint64_t identity_of(struct moment at, uint8_t reg)
{
    return hash_combine(hash_combine((uintptr_t)at.activation, at.pc), reg) | 1;
}

static void register_before(struct moment at, uint8_t reg, struct value *value)
{
    const struct routine *routine = at.activation->routine;
    struct frame_address frame;
    value_set_constant(value, routine->module, 0);
    if (reg == REGISTER_NONE)
        return;
    if (!routine_frame_address(routine, at.pc, insn_dwarf_register(routine->arch, reg), &frame)) {
        cell_before(at, &(struct cell){.reg = reg}, value);
        return;
    }
    value->kind = NUMBER_FRAME;
    value->anchor = frame.anchor;
    value->number.offset = (uint64_t)frame.offset;
}

static void evaluate(struct moment at, const struct address_expression *expression,
                     struct value *value)
{
    if (expression->opaque || expression->thread_local) {
        value_set_unknown(value, 0);
        return;
    }
    register_before(at, expression->base, value);
    value_shift(value, (uint64_t)expression->displacement);
    if (expression->index == REGISTER_NONE)
        return;
    struct value index;
    register_before(at, expression->index, &index);
    if (expression->index_bits < 64)
        index.count = 0;
    if (expression->index_bits == 32 && expression->index_signed)
        index.number.offset = (uint64_t)(int64_t)(int32_t)index.number.offset;
    value_multiply(&index, expression->scale);
    value_add(value, &index);
}

/* A frame address means nothing in another function, so its variables are looked up first. */
static void leave_frame(struct moment at, struct value *value)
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
static uint64_t guard_construction(struct moment at, const struct pointer *guard)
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
        register_before(at, argument_register(routine->arch, 0), &object);
        variables_at_address(routine, at.pc, &object);
        for (size_t i = 0; i < object.count; i++)
            if (object.pointers[i].source == guard->source)
                found = at.pc;
    }
    return found;
}

/* Without optimisation a lock guard keeps its mutex in memory, where its constructor put it. */
static bool load_from_guard(struct moment at, const struct pointer *guard, struct value *value)
{
    if (!guard->is_on_stack || guard->at.offset || !is_lock_guard(guard->type->core->name))
        return false;
    for (;; at = (struct moment){at.walk, at.activation->caller, at.activation->call}) {
        uint64_t call = guard_construction(at, guard);
        if (call) {
            at.pc = call;
            register_before(at, argument_register(at.activation->routine->arch, 1), value);
            leave_frame(at, value);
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

static void load(struct moment at, const struct insn_access *access, struct value *value)
{
    const struct routine *routine = at.activation->routine;
    struct value address, stored;
    struct link_target link;
    value_set_unknown(value, identity_of(at, 0) + 2 * (uint64_t)access->address.displacement);
    if (access->size != sizeof(uint64_t))
        return;
    evaluate(at, &access->address, &address);
    if (address.kind == NUMBER_PENDING) {
        value->kind = NUMBER_PENDING;
        return;
    }
    if (value_is_constant(&address) && address.module &&
        linkage_slot(address.module, address.number.offset, &link) && link.address) {
        value_set_constant(value, address.module, link.address);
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
    struct cell slot = {REGISTER_NONE, {address.anchor, (int64_t)address.number.offset}};
    cell_before(at, &slot, &stored);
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

/* Without optimisation, even v[i] is a call. */
static void call_result(struct moment at, struct value *value)
{
    struct module *module = at.activation->routine->module;
    struct link_target target;
    const struct routine *callee = NULL;
    if (linkage_branch_target(module, at.pc, &target) && target.address)
        callee = routine_at(module, target.address);
    value_set_unknown(value, identity_of(at, RESULT_REGISTER));
    if (!callee || callee->start != target.address)
        return;
    struct activation inside = {callee, at.activation, at.pc};
    struct value all = {.kind = NUMBER_PENDING}, one;
    struct insn insn;
    bool is_simple = callee->end - callee->start <= MAX_CALLEE_SIZE;
    for (uint64_t pc = callee->start; is_simple && pc < callee->end; pc += insn.length) {
        is_simple = code_region_decode(&callee->code, pc, &insn) &&
                    (insn.flow != FLOW_JUMP ||
                     (!insn.indirect && insn.target >= callee->start && insn.target < callee->end));
        if (is_simple && insn.flow == FLOW_RETURN) {
            register_before((struct moment){at.walk, &inside, pc}, RESULT_REGISTER, &one);
            value_merge(&all, &one);
        }
    }
    if (is_simple && all.kind == NUMBER_PLAIN)
        *value = all;
    for (size_t i = 0; i < value->count; i++) {
        value->pointers[i].distance -= CALLER_DISTANCE;
        value->pointers[i].is_from_caller = value->pointers[i].distance > CALLER_DISTANCE / 2;
    }
    variables_returned(callee, value);
}

static void product_result(struct moment at, const struct insn *insn,
                           const struct insn_product *product, struct value *value)
{
    struct value term, factor;
    register_before(at, product->source, &term);
    if (product->multiplier != REGISTER_NONE) {
        register_before(at, product->multiplier, &factor);
        if (value_is_constant(&factor)) {
            value_multiply(&term, factor.number.offset);
        } else if (value_is_constant(&term)) {
            value_multiply(&factor, term.number.offset);
            term = factor;
        } else {
            value_set_unknown(&term, identity_of(at, REGISTER_NONE));
        }
    }
    value_multiply(&term, product->factor);
    if (product->adds_memory)
        load(at, &insn->accesses[0], value);
    else
        register_before(at, product->addend, value);
    value_add(value, &term);
}

static const uint8_t *code_at(struct moment at, size_t *size)
{
    const uint8_t *code = binary_bytes(at.activation->routine->module->binary, at.pc, size);
    if (!code)
        *size = 0;
    return code;
}

static void other_result(struct moment at, const struct insn *insn, uint8_t reg,
                         struct value *value)
{
    enum arch arch = at.activation->routine->arch;
    struct insn_product product;
    uint8_t pair[2];
    size_t size;
    const uint8_t *code = code_at(at, &size);
    if (insn_decode_product(arch, code, size, &product) && product.result == reg) {
        product_result(at, insn, &product, value);
    } else if (insn_decode_pair(arch, code, size, pair) && (pair[0] == reg || pair[1] == reg)) {
        struct insn_access half = insn->accesses[0];
        half.size = sizeof(uint64_t);
        half.address.displacement += pair[1] == reg ? half.size : 0;
        load(at, &half, value);
    } else if (insn_decode_choice(arch, code, size, pair)) {
        struct value second;
        register_before(at, pair[0], value);
        register_before(at, pair[1], &second);
        value_merge(value, &second);
    } else {
        value_set_unknown(value, identity_of(at, reg));
    }
}

static void register_after(struct moment at, const struct insn *insn, uint8_t reg,
                           struct value *value)
{
    bool is_result = insn->effect != EFFECT_OTHER && insn->result == reg;
    if (insn->flow == FLOW_CALL && reg == RESULT_REGISTER) {
        call_result(at, value);
    } else if (is_result && insn->effect == EFFECT_ADDRESS) {
        evaluate(at, &insn->value, value);
        if (insn->result_bits < 64)
            value->count = 0;
    } else if (is_result && insn->effect == EFFECT_LOAD) {
        load(at, &insn->accesses[0], value);
    } else if (is_result && insn->effect == EFFECT_MASK && !insn->value.displacement &&
               insn->kept_bits) {
        value_set_unknown(value, identity_of(at, reg));
        value_multiply(value, insn->kept_bits & -insn->kept_bits);
    } else if (!is_result && insn->adjusted == reg) {
        register_before(at, reg, value);
        value_shift(value, (uint64_t)(int64_t)insn->adjustment);
    } else {
        other_result(at, insn, reg, value);
    }
}

static void slot_after(struct moment at, const struct insn *insn, struct frame_address slot,
                       struct value *value)
{
    struct value address;
    uint8_t stored[2] = {insn->stored, REGISTER_NONE};
    size_t size;
    const uint8_t *code = code_at(at, &size);
    value_set_unknown(value, 0);
    if (insn->accesses[0].size != sizeof(uint64_t) &&
        !insn_decode_pair(at.activation->routine->arch, code, size, stored))
        return;
    evaluate(at, &insn->accesses[0].address, &address);
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        if (address.number.offset + i * sizeof(uint64_t) == (uint64_t)slot.offset &&
            stored[i] != REGISTER_NONE)
            register_before(at, stored[i], value);
}

static void apply(struct moment at, const struct cell *cell, struct value *value)
{
    struct insn insn;
    if (!code_region_decode(&at.activation->routine->code, at.pc, &insn))
        value_set_unknown(value, 0);
    else if (cell->reg == REGISTER_NONE)
        slot_after(at, &insn, cell->slot, value);
    else
        register_after(at, &insn, cell->reg, value);
}

/* A definition in a loop is worked out twice; the difference between the rounds is its stride. */
static void cell_after(struct moment at, const struct cell *cell, struct value *value)
{
    struct walk *walk = at.walk;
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
    apply(at, cell, value);
    if (open->is_in_loop) {
        struct value again;
        open->assumed = value;
        apply(at, cell, &again);
        value_merge(value, &again);
    }
    walk->depth--;
}

static void cell_at_entry(struct moment at, uint8_t reg, struct value *value)
{
    const struct activation *activation = at.activation;
    const struct routine *routine = activation->routine;
    at.pc = routine->start;
    value_set_unknown(value, identity_of(at, reg));
    if (reg == REGISTER_NONE || routine->is_fragment)
        return;
    if (activation->caller) {
        struct moment call = {at.walk, activation->caller, activation->call};
        register_before(call, reg, value);
        leave_frame(call, value);
        for (size_t i = 0; i < value->count; i++) {
            value->pointers[i].distance += CALLER_DISTANCE;
            value->pointers[i].is_from_caller = true;
        }
    } else {
        at.walk->needs_caller = true;
    }
    if (reg == argument_register(routine->arch, 0))
        variables_of_lock_function(routine, value);
}

static void add_variables(struct moment at, uint8_t reg, const uint64_t *pcs, size_t count,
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

/*
 * Without optimisation, Rust stores a value in its variable for the debugger alone, and goes on
 * with a copy. `at` is the moment just after the register got its value.
 */
static void add_stored_copies(struct moment at, uint8_t reg, struct value *value)
{
    const struct routine *routine = at.activation->routine;
    struct frame_address slots[MAX_COPIES];
    size_t count = 0;
    struct insn insn;
    if (routine->language != LANGUAGE_RUST || reg == REGISTER_NONE || value->kind == NUMBER_PENDING)
        return;
    for (unsigned i = 0; i < MAX_COPY_DISTANCE && count < MAX_COPIES &&
                         code_region_decode(&routine->code, at.pc, &insn) &&
                         insn.flow == FLOW_NEXT && !(insn.written & BIT(reg));
         i++, at.pc += insn.length) {
        const struct address_expression *address = &insn.accesses[0].address;
        if (insn.stored == reg && address->base != REGISTER_NONE &&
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

static void cell_before(struct moment at, const struct cell *cell, struct value *value)
{
    const struct routine *routine = at.activation->routine;
    struct definitions found;
    struct value one;
    struct insn insn;
    definitions_find(routine, at.pc, cell, &at.walk->budget, &found);
    *value = (struct value){.kind = NUMBER_PENDING};
    if (found.is_incomplete || !(found.count + found.reaches_entry)) {
        value_set_unknown(value, identity_of(at, cell->reg));
        found.count = found.reaches_entry = 0;
    }
    if (found.reaches_entry) {
        cell_at_entry(at, cell->reg, value);
        add_variables(at, cell->reg, &routine->start, 1, value);
        add_stored_copies((struct moment){at.walk, at.activation, routine->start}, cell->reg,
                          value);
    }
    uint64_t identity = (uintptr_t)at.activation + cell->reg + found.reaches_entry;
    for (size_t i = 0; i < found.count; i++) {
        struct moment then = {at.walk, at.activation, found.pcs[i]};
        cell_after(then, cell, &one);
        if (code_region_decode(&routine->code, then.pc, &insn)) {
            then.pc += insn.length;
            add_variables(then, cell->reg, &then.pc, 1, &one);
            add_stored_copies(then, cell->reg, &one);
        }
        value_merge(value, &one);
        identity += hash_u64(found.pcs[i]);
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
    struct walk walk = {.budget = BUDGET};
    struct moment at = {&walk, activation, pc};
    struct value value;
    evaluate(at, &access->address, &value);
    result->size = access->size;
    result->is_thread_local = access->address.thread_local;
    result->is_on_stack = value.kind == NUMBER_FRAME;
    result->needs_caller = walk.needs_caller;
    leave_frame(at, &value);
    result->pointers.items = store_copy(store, value.pointers, value.count, sizeof *value.pointers);
    result->pointers.count = result->pointers.items ? value.count : 0;
    return result;
}
