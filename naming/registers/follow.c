/* Chooses the best of the pointers that lead to an access, and words it. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "naming/lack.h"
#include "naming/registers/callers.h"
#include "naming/registers/locks.h"
#include "naming/vocabulary.h"

/* What a choice can say; more is better. */
enum rank {
    RANK_NOTHING,
    RANK_TYPE, /* only what kind of thing it is */
    RANK_LOCAL_NAME,
    RANK_STORED_NAME,
    RANK_REFERENCE_COUNT,
    RANK_RECORD,
};

struct pointer_choice {
    enum rank rank;
    const struct pointer *found; /* as the walk keeps it */
    struct pointer pointer;
    struct pointer_target target;
    size_t record; /* the step to start the name from */
    const char *counter;
};

struct question {
    struct namer *namer;
    const struct data_query *query;
    struct extent block;
    bool is_folded; /* the code is that of several functions, so its own variables prove nothing */
};

/* "reference count" or "weak count" for those of a shared_ptr, an Arc or an Rc; else NULL. */
static const char *counter_on(const struct path *path, size_t *step)
{
    static const char *const members[][2] = {
        {"_M_use_count", "reference count"},     {"_M_weak_count", "weak count"},
        {"__shared_owners_", "reference count"}, {"__shared_weak_owners_", "weak count"},
        {"strong", "reference count"},           {"weak", "weak count"},
    };
    for (*step = 1; *step < path->count; ++*step) {
        const struct path_step *at = &path->steps[*step];
        for (size_t i = 0; at->member && at[-1].type->core->is_library && i < COUNT_OF(members);
             i++)
            if (text_compare(at->member->name, members[i][0]) == 0)
                return members[i][1];
    }
    return NULL;
}

/* The type whose references are counted, or NULL. */
static const struct type *counted_type(const struct pointer_choice *choice)
{
    struct type *type = choice->pointer.type->core;
    if (type->language == LANGUAGE_RUST)
        return type_argument(type);
    type = choice->pointer.holder;
    bool is_handle = type && (strstr(type->name, "shared_ptr<") || strstr(type->name, "weak_ptr<"));
    /* It may lie in a larger object of the library's, such as a pair or an array. */
    for (unsigned depth = 0; is_handle && type && depth < LIMIT_TYPE_DEPTH; depth++) {
        const char *name = type_complete(type)->core->name;
        bool is_it = strncmp(name + strcspn(name, "<") - min_u64(4, strcspn(name, "<")), "_ptr<",
                             strlen("_ptr<")) == 0;
        type = type->core->kind == TYPE_RECORD ? type_argument(type->core) : NULL;
        if (is_it)
            return type;
    }
    return NULL;
}

static const struct path_step *root_of(const struct pointer_choice *choice)
{
    return &choice->target.path.steps[choice->record];
}

/* A block of exactly one object, or an array that the pointer agrees with, settles every index. */
static void settle_by_block(const struct question *question, struct pointer *pointer)
{
    uint64_t size = pointer->type->size, offset = question->query->address - question->block.start;
    uint64_t stride = pointer->at.stride;
    if (!size || question->block.size < size || pointer->is_variable ||
        pointer->type->is_reference || (int64_t)stride < 0)
        return;
    int64_t difference = (int64_t)(offset - pointer->at.offset);
    /* A record that ends in a flexible array fills its block, however long that is. */
    bool is_alone = question->block.size == size || is_open_ended(pointer->type);
    if (is_alone && stride && difference % (int64_t)stride == 0)
        pointer->at = (struct progression){offset, 0};
    else if (!is_alone && question->block.size % size == 0 && stride % size == 0 &&
             difference % (int64_t)size == 0 && (size > 1 || stride))
        pointer->at = (struct progression){offset % size, size};
}

static void assess(const struct question *question, uint16_t size, struct pointer_choice *choice)
{
    const struct pointer *pointer = &choice->pointer;
    const struct path *path = &choice->target.path;
    choice->rank = RANK_NOTHING;
    choice->counter = NULL;
    settle_by_block(question, &choice->pointer);
    if (!pointer_target(pointer, size, &choice->target))
        return;
    /* The sampled address must put the innermost thing that is placed for certain where it can be.
     */
    const struct path_step *known = &path->steps[path->unknown_until];
    uint64_t start = question->query->address - (path->offset - known->start);
    if (question->query->address && known == path->steps &&
        start % min_u64(known->type->alignment, sizeof(uint32_t)))
        return;
    size_t step;
    choice->record = target_record(&choice->target);
    if (choice->record < path->count) {
        choice->rank = RANK_RECORD;
        return;
    }
    choice->record = target_closure(&choice->target);
    bool is_captured = root_of(choice)->type->core->is_closure;
    if (is_captured && path_last_named(path) <= choice->record)
        return;
    choice->counter = counter_on(path, &step);
    if (choice->counter)
        choice->rank = RANK_REFERENCE_COUNT;
    else if (pointer->quality == NAME_STORED || is_captured)
        choice->rank = RANK_STORED_NAME;
    else if (pointer->name)
        choice->rank = RANK_LOCAL_NAME;
    else if (pointer->type->core->kind == TYPE_RECORD || pointer->type->is_primitive)
        choice->rank = RANK_TYPE;
}

static bool passes_through(const struct pointer_choice *outer, const struct pointer_choice *inner)
{
    const struct path *path = &outer->target.path;
    for (size_t at = outer->record; at < path->count; at++)
        if (text_compare(path->steps[at].type->core->name, root_of(inner)->type->core->name) == 0)
            return true;
    return false;
}

/* `other` is further from the instruction than `best`. */
static bool is_better(const struct pointer_choice *other, const struct pointer_choice *best)
{
    if (other->rank != best->rank)
        return other->rank > best->rank;
    if (other->rank == RANK_REFERENCE_COUNT)
        return !counted_type(best) && (counted_type(other) || other->pointer.name);
    uint64_t other_size = root_of(other)->size, best_size = root_of(best)->size;
    /* The many elements of one array are better known by their own type. */
    if (other->rank == RANK_RECORD && other_size != best_size)
        return other_size > best_size && passes_through(other, best) &&
               other->target.path.unknown_until <= other->record;
    if (other->rank == RANK_RECORD && !passes_through(other, best))
        return false;
    if (other_size != best_size)
        return other_size > best_size;
    if (other->pointer.is_on_stack != best->pointer.is_on_stack)
        return other->pointer.is_on_stack;
    if (other->pointer.quality != best->pointer.quality)
        return other->pointer.quality > best->pointer.quality;
    if (other->target.is_element != best->target.is_element)
        return other->target.is_element;
    return other->pointer.distance > best->pointer.distance;
}

static void choose(const struct question *question, const struct walk_result *walk,
                   struct pointer_choice *best)
{
    struct pointer_choice other;
    bool is_in_lock = lock_around(walk);
    VEC_EACH (pointer, &walk->pointers) {
        /* The C library casts some locks to records of its own. */
        if (is_in_lock && pointer->type->types->is_library && !pointer->type->is_primitive)
            continue;
        if (question->is_folded && !pointer->is_from_caller && pointer->function)
            continue;
        other.found = pointer;
        other.pointer = *pointer;
        assess(question, walk->size, &other);
        if (other.rank != RANK_NOTHING && is_better(&other, best))
            *best = other;
    }
}

/* A base class's method knows only its part of the object; a caller may know the class. */
static void choose_derived(const struct question *question, struct pointer_choice *best)
{
    if (best->pointer.type->language != LANGUAGE_CXX || best->record || best->pointer.name)
        return;
    const struct walk_result *walk = walk_of_query(question->namer, question->query, true);
    const char *base = root_of(best)->type->core->name;
    struct pointer_choice other;
    for (size_t i = 0; walk && i < walk->pointers.count; i++) {
        other.found = &walk->pointers.items[i];
        other.pointer = *other.found;
        assess(question, walk->size, &other);
        if (other.rank != RANK_RECORD || root_of(&other)->size < root_of(best)->size)
            continue;
        const struct path *path = &other.target.path;
        for (size_t at = other.record + 1;
             at < path->count && path->steps[at].member && path->steps[at].member->is_base_class;
             at++)
            if (text_compare(path->steps[at].type->core->name, base) == 0)
                *best = other;
    }
}

/* The outermost of the user's functions at the instruction, or else at its nearest such caller. */
static const char *using_function(const struct question *question)
{
    const struct data_query *query = question->query;
    const struct code_name *code =
        namer_code_at(question->namer, query->pid, query->time, query->ip);
    const struct code_name *own = code && code->is_library
                                      ? namer_own_caller(question->namer, query->pid, query->time,
                                                         query->callers.items, query->callers.count)
                                      : NULL;
    code = own ? own : code;
    for (size_t at = code ? code->frames.count : 0; at--;) {
        const struct code_frame *frame = &code->frames.items[at];
        if (frame->function && !(frame->file && is_library_frame(frame->file, frame->function)))
            return frame->function;
    }
    return !code ? NULL : code->symbol ? code->symbol : code->function_place;
}

static void add_function(struct name_store *store, const char *function, struct data_name *name)
{
    if (!function)
        return;
    const char *call = strstr(function, "+0x") ? "" : "()";
    name->field = store_printf(store, "%s in %s%s", name->field, function, call);
    name->pattern = store_printf(store, "%s in %s%s", name->pattern, function, call);
}

static void describe_counter(const struct question *question, const struct pointer_choice *choice,
                             struct data_name *name)
{
    struct name_store *store = &question->namer->store;
    const struct path *path = &choice->target.path;
    const struct type *counted = counted_type(choice);
    const char *subject = counted ? counted->name : choice->pointer.name;
    size_t at;
    counter_on(path, &at);
    name->field = name->pattern =
        store_printf(store, "%s of %s", choice->counter, subject ? subject : "a shared_ptr");
    name->field_type = path->steps[at].type->name;
    name->field_extent = (struct extent){
        question->query->address - path->offset + path->steps[at].start, path->steps[at].size};
    name->is_primitive = name->is_reference_count = true;
    name->language = choice->pointer.type->language;
    name->is_known_by_type_only = !subject;
    if (!counted)
        add_function(store, using_function(question), name);
}

static const char *root_name(const struct pointer_choice *choice)
{
    if (choice->rank == RANK_RECORD)
        return target_record_name(&choice->target, choice->record);
    if (choice->rank == RANK_TYPE)
        return type_unqualified(choice->pointer.type)->name;
    return root_of(choice)->type->core->is_closure
               ? ""
               : pointer_object_name(&choice->pointer, &choice->target);
}

static void describe_field(const struct question *question, const struct pointer_choice *choice,
                           struct data_name *name)
{
    struct name_store *store = &question->namer->store;
    const struct pointer *pointer = &choice->pointer;
    const struct path *path = &choice->target.path;
    uint64_t address = question->query->address;
    const char *root = root_name(choice);
    path_describe(path, choice->record, root, address, name);
    /* The record may be an element of an array that the name leaves out. */
    size_t element = choice->record;
    while (element && path->steps[element].member)
        element--;
    bool is_element = element || choice->target.is_element || name_is_of_any_element(root);
    if (!name->array && is_element && element >= path->unknown_until) {
        name->array = pointer->name && (choice->rank != RANK_RECORD || pointer->is_sequence ||
                                        pointer->quality == NAME_STORED)
                          ? pointer->name
                          : store_printf(store, "%s[]", root);
        name->element = (struct extent){address - path->offset + path->steps[element].start,
                                        path->steps[element].size};
        name->element_type = path->steps[element].type->name;
    }
    name->is_known_by_type_only = choice->rank == RANK_TYPE;
    name->is_local_name = choice->rank == RANK_LOCAL_NAME && !name->array;
    if (choice->rank == RANK_TYPE)
        add_function(store, using_function(question), name);
    else if (name->is_local_name)
        add_function(store, pointer->function ? pointer->function : using_function(question), name);
}

/* Compilers often give no place for what a closure captures, but it can be seen from the access. */
static const struct declaration *placed_holder(const struct question *question,
                                               const struct declaration *holder)
{
    const struct data_query *query = question->query;
    if (!holder || holder->path || holder->language == LANGUAGE_RUST)
        return holder;
    const struct code_name *code =
        namer_code_at(question->namer, query->pid, query->time, query->ip);
    struct declaration seen = *holder;
    seen.path = code ? code->own.file : NULL;
    seen.line = code ? code->own.line : 0;
    seen.is_a_use = true;
    return store_copy(&question->namer->store, &seen, 1, sizeof seen);
}

static void describe(const struct question *question, const struct pointer_choice *choice,
                     struct data_name *name)
{
    const struct pointer *pointer = &choice->pointer;
    const struct path *path = &choice->target.path;
    if (choice->counter)
        describe_counter(question, choice, name);
    else
        describe_field(question, choice, name);
    name->type =
        choice->rank == RANK_RECORD ? root_name(choice) : type_unqualified(pointer->type)->name;
    name->reached_by =
        store_printf(&question->namer->store, "%s%s%s", pointer->source,
                     pointer->is_from_caller ? ", up the call chain" : "",
                     path->is_ambiguous ? "; other members of a union lie there too" : "");
    name->variable = pointer->is_variable ? pointer->declared : NULL;
    name->holder = pointer->is_variable ? NULL : placed_holder(question, pointer->declared);
    name->pointer = choice->found;
    name->address = question->query->address;
    name->is_indexed = choice->target.is_element;
    if (pointer->is_on_stack && !question->block.size) {
        name->kind = OBJECT_STACK;
        name->object = pointer->name;
        name->type = pointer->type->name;
        if (!path->unknown_until)
            name->bounds =
                (struct extent){question->query->address - path->offset, pointer->type->size};
    }
}

/* Generated code has no types, but its displacements are an object's fields. */
static void describe_generated(const struct question *question, struct data_name *name)
{
    const struct data_query *query = question->query;
    struct namer *namer = question->namer;
    const struct code_name *code = namer_code_at(namer, query->pid, query->time, query->ip);
    uint8_t bytes[INSN_MAX_LENGTH];
    struct insn insn;
    if (!code || !code->is_jit)
        return;
    size_t size =
        machine_read_code(namer->machine, query->pid, query->time, query->ip, bytes, sizeof bytes);
    if (!insn_decode(machine_arch(namer->machine), bytes, size, query->ip, &insn) ||
        insn.access_count != 1)
        return;
    const struct insn_access *access = &insn.accesses[0];
    const struct address_expression *address = &access->address;
    if (access->implicit || address->displacement <= 0 || address->displacement > UINT16_MAX ||
        (address->base == REGISTER_NONE && address->index == REGISTER_NONE))
        return;
    name->field = name->pattern =
        store_printf(&namer->store, "object+0x%" PRIx64, (uint64_t)address->displacement);
    name->field_extent = (struct extent){query->address, access->size};
    name->is_known_by_type_only = true;
    name->owner_start = query->address - (uint64_t)address->displacement;
    name->reached_by = store_printf(&namer->store, "the displacement in %s",
                                    code->symbol ? code->symbol : "generated code");
}

static bool is_folded(struct namer *namer, const struct data_query *query)
{
    struct site site;
    return namer_site(namer, query->pid, query->time, query->ip, &site) &&
           !site.module->is_library && binary_is_folded(site.module->binary, site.address);
}

void namer_follow_registers(struct namer *namer, const struct data_query *query,
                            struct extent block, struct data_name *name)
{
    const struct question question = {namer, query, block, is_folded(namer, query)};
    const struct walk_result *walk = walk_of_query(namer, query, false);
    if (!walk) {
        describe_generated(&question, name);
        return;
    }
    if (walk->is_on_stack || walk->is_thread_local) {
        name->kind = walk->is_on_stack ? OBJECT_STACK : OBJECT_TLS;
        name->object = NULL;
    }
    name->is_on_goroutine_stack = walk->is_on_goroutine_stack;
    struct pointer_choice best = {.rank = RANK_NOTHING};
    choose(&question, walk, &best);
    if (best.rank < RANK_RECORD && walk->needs_caller && query->callers.count &&
        (walk = walk_of_query(namer, query, true)))
        choose(&question, walk, &best);
    else if (best.rank == RANK_RECORD && walk && walk->needs_caller && query->callers.count)
        choose_derived(&question, &best);
    if (best.rank != RANK_NOTHING)
        describe(&question, &best, name);
    struct site site;
    if (walk && !name->owner && namer_site(namer, query->pid, query->time, query->ip, &site))
        VEC_EACH (pointer, &walk->pointers)
            name->lack = name->lack ? name->lack : lack_of_type(site.module, pointer->type);
}

bool namer_data_beside(struct namer *namer, const struct data_query *query,
                       const struct data_name *neighbour, struct data_name *name)
{
    const struct question question = {
        namer, query, name->allocated_at ? name->bounds : (struct extent){0}, false};
    if (!neighbour->pointer)
        return false;
    struct pointer_choice choice = {.pointer = *neighbour->pointer};
    choice.pointer.at.offset += query->address - neighbour->address;
    assess(&question, (uint16_t)query->size, &choice);
    if (choice.rank < RANK_LOCAL_NAME)
        return false;
    *name = (struct data_name){name->kind,
                               name->object,
                               .allocated_at = name->allocated_at,
                               .bounds = name->bounds,
                               .allocation = name->allocation,
                               .is_in_shared_memory = name->is_in_shared_memory,
                               .is_in_file = name->is_in_file};
    describe(&question, &choice, name);
    name->pointer = neighbour->pointer;
    name->address = neighbour->address;
    return true;
}

bool namer_find_lock(struct namer *namer, const struct data_query *query, struct data_name *name)
{
    const struct walk_result *walk = walk_of_query(namer, query, false);
    if (walk && !lock_around(walk) && walk->needs_caller && query->callers.count)
        walk = walk_of_query(namer, query, true);
    const struct pointer *lock = walk ? lock_around(walk) : NULL;
    if (!lock)
        return false;
    name->field_type = lock->type->name;
    name->field_extent = (struct extent){query->address - lock->at.offset, lock->type->size};
    name->is_primitive = true;
    name->is_lock = is_named_like_lock(lock->type->name);
    return true;
}
