/* From a typed pointer to the field that it reaches, and on to a pointer that is stored there. */
#include <string.h>

#include "base/text.h"
#include "naming/declaration.h"
#include "naming/registers/value.h"
#include "naming/vocabulary.h"

/* The outermost array on the path that the unknown index can step through, and all inside it. */
static bool mark_unknown_index(struct path *path, uint64_t stride)
{
    for (size_t at = 1; at < path->count; at++)
        if (!path->steps[at].member && stride % path->steps[at].size == 0) {
            path->unknown_until = at;
            return true;
        }
    return false;
}

bool pointer_target(const struct pointer *pointer, uint64_t size, struct pointer_target *target)
{
    struct type *type = type_complete(pointer->type);
    uint64_t offset = pointer->at.offset, stride = pointer->at.stride;
    if ((int64_t)stride < 0)
        stride = -stride;
    /* A Fortran pointer's stride is in its descriptor. */
    if (stride == 1 && pointer->holder && pointer->holder->is_descriptor)
        stride = type->size;
    /* Where indexes start at 1, the compiler counts from before the array. */
    if ((int64_t)offset < 0 && stride && type->language == LANGUAGE_FORTRAN &&
        type->core->kind == TYPE_ARRAY)
        offset = (stride - -offset % stride) % stride;
    bool steps_over = stride && type->size && stride % type->size == 0 && !pointer->is_variable &&
                      (type->core->kind != TYPE_RECORD || !is_open_ended(type));
    /*
     * Past the end of a record may lie a derived class or a payload as well as the next element,
     * so that is believed only of what is declared like an array's start.
     */
    bool may_be_array = steps_over || pointer->is_sequence ||
                        (!pointer->names_object &&
                         (type->core->kind != TYPE_RECORD || pointer->quality == NAME_STORED));
    bool is_inside = (int64_t)offset >= 0 && !(steps_over && offset >= type->size) &&
                     path_find(type, offset, size, &target->path);
    target->is_element = steps_over || pointer->is_sequence || !is_inside;
    if (!is_inside) {
        if (!may_be_array || !type->size || ((int64_t)offset < 0 && !steps_over))
            return false;
        int64_t rest = (int64_t)offset % (int64_t)type->size;
        offset = (uint64_t)rest + (rest < 0 ? type->size : 0);
        if (!path_find(type, offset, size, &target->path))
            return false;
        const struct path_step *leaf = &target->path.steps[target->path.count - 1];
        if (!steps_over && (leaf->start != offset || leaf->size != size))
            return false;
    }
    if (stride && !steps_over && !mark_unknown_index(&target->path, stride))
        return false;
    /* A pointer to bytes is how C points to anything. */
    return (type->size > 1 || size <= 1 || is_open_ended(type)) && path_fits(&target->path);
}

/* A union that pads a record, or a record of nothing but another, says nothing of its own. */
static bool only_wraps(const struct path *path, size_t at)
{
    const struct type *record = path->steps[at].type->core;
    return (record->is_union || record->members.count == 1) && at + 2 < path->count &&
           path_is_user_record(&path->steps[at + 1]) &&
           type_record_name(path->steps[at + 1].type) && !path->steps[at + 1].member->is_base_class;
}

/* Rust's Mutex<T> and RwLock<T> hold what they guard, and say more than any pointer to them. */
static bool guards_user_record(const struct path_step *step)
{
    struct type *lock = step->type->core, *guarded;
    if (lock->language != LANGUAGE_RUST || !lock->is_library || !is_named_like_lock(lock->name) ||
        !(guarded = type_argument(lock)))
        return false;
    return path_is_user_record(&(struct path_step){.type = type_complete(guarded)});
}

size_t target_record(const struct pointer_target *target)
{
    const struct path *path = &target->path;
    size_t end = path->is_ambiguous ? path_last_named(path) + 1 : path->count;
    for (size_t at = 0; at < end && !path->steps[at].type->is_primitive; at++)
        if ((path_is_user_record(&path->steps[at]) && type_record_name(path->steps[at].type) &&
             !only_wraps(path, at)) ||
            guards_user_record(&path->steps[at]))
            return at;
    return path->count;
}

const char *target_record_name(const struct pointer_target *target, size_t step)
{
    const struct type *type = target->path.steps[step].type;
    const char *name = type_record_name(type);
    /* The modules that the standard library keeps its locks in change from release to release. */
    const char *colon = type->core->is_library ? memrchr(name, ':', strcspn(name, "<")) : NULL;
    return colon ? colon + 1 : name;
}

size_t target_closure(const struct pointer_target *target)
{
    size_t at = target->path.count - 1;
    while (at && !target->path.steps[at].type->core->is_closure)
        at--;
    return at;
}

const char *pointer_object_name(const struct pointer *pointer, const struct pointer_target *target)
{
    struct name_store *store = pointer->type->types->store;
    const struct type *core = pointer->type->core;

    if (!pointer->name)
        return NULL;
    if (target->is_element && !(core->language == LANGUAGE_FORTRAN && core->kind == TYPE_ARRAY)) {
        struct buffer text = {0};
        buffer_puts(&text, pointer->name);
        path_append_any_element(core->language, pointer->holder, &text);
        return store_text(store, &text);
    }
    if (pointer->names_object || pointer->holder || core->language == LANGUAGE_FORTRAN ||
        core->kind == TYPE_ARRAY || (core->kind == TYPE_RECORD && !pointer->type->is_primitive))
        return pointer->name;
    return store_printf(store, pointer->quality == NAME_STORED ? "%s[]" : "*%s", pointer->name);
}

static bool is_sequence(const struct type *type)
{
    static const char *const starts[] = {
        "std::vector<",
        "std::_Vector_base<",
        "std::span<",
        "std::valarray<",
        "alloc::vec::Vec<",
        "alloc::raw_vec::RawVec<",
        "alloc::boxed::Box<[",
        "&[",
        "&mut [",
        "__gnu_cxx::__normal_iterator<",
        "core::slice::iter::",
        "[]",
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(type->name, starts[i]))
            return true;
    return type->is_descriptor ||
           (text_starts_with(type->name, "std::unique_ptr<") && strstr(type->name, "[]"));
}

/* Looks at the library's records around the pointer at the end of the path. */
static void note_holders(const struct path *path, struct pointer *loaded)
{
    for (size_t at = path->count - 1; at-- > 0 && path->steps[at].type->core->is_library;) {
        struct type *holder = path->steps[at].type->core, *element;
        loaded->holder = holder;
        loaded->is_sequence |= is_sequence(holder);
        /* Rust's vectors keep a pointer to bytes. */
        if ((text_starts_with(holder->name, "alloc::raw_vec::RawVec<")) &&
            (element = type_argument(holder)))
            loaded->type = element;
    }
}

/* The last member on the path that the user declared or captured, else the variable at its start.
 */
static const struct declaration *holder_on(const struct pointer *from, const struct path *path)
{
    for (size_t at = path->count; at-- > 1;) {
        const struct type *record = path->steps[at - 1].type->core;
        const struct member *member = path->steps[at].member;
        if (member && member->name && !record->is_library)
            return type_declaration(record, member->origin);
    }
    return from->names_object ? from->declared : NULL;
}

static void name_loaded(const struct pointer *from, const struct pointer_target *target,
                        struct pointer *loaded)
{
    const struct path *path = &target->path;
    size_t first = target_record(target);
    const char *root = pointer_object_name(from, target);
    bool is_global = from->is_variable && !from->is_on_stack && from->name;
    if (first < path->count && !is_global) {
        root = target_record_name(target, first);
        loaded->quality = NAME_STORED;
    } else {
        first = target_closure(target);
        if (path->steps[first].type->core->is_closure) {
            root = "";
            loaded->quality = NAME_STORED;
        } else if (from->is_on_stack && path->count == 1 && root)
            loaded->quality = NAME_LOCAL;
    }
    struct buffer text = {0};
    if (root) {
        buffer_puts(&text, root);
        path_append(path, first, false, &text);
    }
    loaded->name = store_text(from->type->types->store, &text);
    /* A guard's name is not its lock's. */
    if (!loaded->name[0] || (loaded->holder && is_lock_guard(loaded->holder->name))) {
        loaded->name = NULL;
        loaded->quality = NAME_NONE;
    }
}

bool pointer_load(const struct pointer *from, struct pointer *loaded)
{
    struct pointer_target target;
    if (!pointer_target(from, sizeof(uint64_t), &target) || target.path.is_ambiguous)
        return false;
    const struct path_step *leaf = &target.path.steps[target.path.count - 1];
    const struct type *type = leaf->type->core;
    if (type->kind != TYPE_POINTER || leaf->start != target.path.offset)
        return false;
    *loaded = (struct pointer){
        .type = type->target,
        .declared = holder_on(from, &target.path),
        .quality = from->quality,
        .names_object = type->is_reference,
        .function = from->function,
        .source = from->source,
        .is_from_caller = from->is_from_caller,
        .distance = from->distance,
    };
    note_holders(&target.path, loaded);
    loaded->names_object &= !loaded->holder;
    name_loaded(from, &target, loaded);
    return true;
}
