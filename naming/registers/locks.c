#include "naming/registers/locks.h"

#include "base/text.h"
#include "naming/vocabulary.h"

static const struct posix_lock {
    const char *functions, *type;
    uint8_t x86_size, aarch64_size;
} posix_locks[] = {
    {"pthread_mutex_", "pthread_mutex_t", 40, 48},
    {"pthread_rwlock_", "pthread_rwlock_t", 56, 56},
    {"pthread_spin_", "pthread_spinlock_t", 4, 4},
    {"pthread_cond_", "pthread_cond_t", 48, 48},
    {"pthread_barrier_", "pthread_barrier_t", 32, 32},
    {"sem_post", "sem_t", 32, 32},
    {"sem_wait", "sem_t", 32, 32},
    {"sem_trywait", "sem_t", 32, 32},
    {"sem_timedwait", "sem_t", 32, 32},
    {"sem_clockwait", "sem_t", 32, 32},
    {"sem_getvalue", "sem_t", 32, 32},
};

/* The library's inner names start with underscores. Any other must be the standard's own. */
static bool takes(const char *symbol, const struct posix_lock *lock)
{
    const char *found = strstr(symbol, lock->functions);
    return found && (symbol[0] == '_' ? symbol[1] != 'Z' && symbol[1] != 'R'
                                      : found == symbol && found[strlen(lock->functions)] != '_');
}

void lock_add_argument(const struct routine *routine, struct value *value)
{
    struct module *module = routine->module;
    const struct posix_lock *lock = NULL;
    for (size_t i = 0; routine->symbol && !lock && i < COUNT_OF(posix_locks); i++)
        lock = takes(routine->symbol, &posix_locks[i]) ? &posix_locks[i] : NULL;
    struct type *type = lock ? STORE_NEW(module->store, struct type) : NULL;
    if (!type)
        return;
    *type = module->types.common.nothing;
    type->kind = TYPE_SCALAR;
    type->name = type->before = lock->type;
    type->core = type;
    type->size = routine->arch == ARCH_X86_64 ? lock->x86_size : lock->aarch64_size;
    type->alignment = min_u64(type->size, 8);
    type->is_primitive = true;
    struct pointer pointer = {
        .type = type,
        .names_object = true,
        .source = store_printf(module->store, "the argument of %s()",
                               demangle(module->store, routine->symbol)),
    };
    value_add_pointer(value, &pointer);
}

const struct pointer *lock_around(const struct walk_result *walk)
{
    VEC_EACH (pointer, &walk->pointers)
        for (size_t i = 0; i < COUNT_OF(posix_locks); i++)
            if (!pointer->at.stride && pointer->at.offset < pointer->type->size &&
                text_compare(pointer->type->name, posix_locks[i].type) == 0)
                return pointer;
    return NULL;
}
