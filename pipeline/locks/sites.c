/*
 * Nearly every program sleeps somewhere, so this goes by symbols, and opens DWARF only where they
 * leave a doubt. A sleep is for a lock only if something says so.
 */
#include <stdlib.h>

#include "base/demangle.h"
#include "base/hash.h"
#include "base/text.h"
#include "naming/go.h"
#include "naming/sections.h"
#include "naming/vocabulary.h"
#include "pipeline/locks/study.h"

enum {
    /* Between a sleep and a lock's method lie at most a semaphore's wait and a futex's. */
    MOST_OWN_HELPERS = 2,
};

struct frame_role {
    struct lock_function lock;
    bool is_named, is_library;
    bool is_in_library; /* its binary is one; else the user's code may be inlined in it */
    bool is_syscall;    /* the function of that name */
    bool is_runtime;    /* Go's or the JVM's */
    bool is_posix_rwlock, is_rust_writer, is_condition;
};

static struct frame_role role_of_name(const char *name)
{
    return (struct frame_role){
        .lock = lock_function_named(name),
        .is_named = true,
        .is_library = is_library_name(name),
        .is_syscall = !strcmp(name, "syscall"),
        .is_runtime = is_go_runtime(name),
        .is_posix_rwlock = strstr(name, "pthread_rwlock_"),
        .is_condition = is_library_name(name) && text_has_word(name, "cond condvar condition") &&
                        strstr(name, "wait"),
        .is_rust_writer = text_ends_with(name, "write_contended"),
    };
}

static struct frame_role role_of_symbol(struct lock_study *study, const char *symbol)
{
    bool is_new;
    struct frame_role *role =
        study_recall(study, &study->roles, (uintptr_t)symbol, sizeof *role, &is_new);
    if (is_new) {
        char *plain = demangle_symbol(symbol);
        *role = role_of_name(plain ? plain : symbol);
        free(plain);
    }
    return role ? *role : (struct frame_role){0};
}

static const char *binary_of(const struct lock_study *study, const struct frame_chain *frames,
                             size_t index)
{
    const struct mapping *mapping =
        machine_mapping(study->machine, frames->pid, frames->time, frames->ips[index]);
    return mapping && mapping->path ? text_base_name(mapping->path) : "";
}

static struct frame_role role_at(struct lock_study *study, const struct frame_chain *frames,
                                 size_t index)
{
    const char *binary = binary_of(study, frames, index), *callee;
    struct frame_role role = {0};
    struct symbol symbol;
    if (machine_symbol(study->machine, frames->pid, frames->time, frames->ips[index], &symbol))
        role = role_of_symbol(study, symbol.name);
    /* A stripped libgomp jumps from its entries to code without a name. */
    else if (text_starts_with(binary, "libgomp") && index + 1 < frames->count &&
             !is_library_binary(binary_of(study, frames, index + 1)) &&
             (callee =
                  namer_callee(study->namer, frames->pid, frames->time, frames->ips[index + 1])))
        role = role_of_name(callee);
    role.is_in_library = is_library_binary(binary) || role.is_syscall;
    role.is_library |= role.is_in_library;
    role.is_runtime |= text_starts_with(binary, "libjvm.");
    role.is_posix_rwlock &= !text_starts_with(binary, "ld-musl");
    return role;
}

/* The innermost frame that takes a lock; or the count. */
static size_t find_taker(const struct sleep_site *site, const struct frame_role *roles)
{
    size_t helpers = 0;
    for (size_t i = 0; i < site->frames.count && roles[i].lock.role < LOCK_RELEASES; i++) {
        if (roles[i].lock.role == LOCK_TAKES &&
            (roles[i].lock.is_known || (site->shape >= SLEEP_FUTEX && helpers <= MOST_OWN_HELPERS)))
            return i;
        helpers += !roles[i].is_library && roles[i].lock.role == LOCK_UNRELATED;
    }
    return site->frames.count;
}

/* A lock of the program's own, which may be inlined. Its name is all that tells it from an event.
 */
static enum sleep_cause cause_of_own_futex(struct lock_study *study, struct sleep_site *site,
                                           size_t first)
{
    for (size_t i = first; i < min_u64(site->frames.count, first + MOST_OWN_HELPERS); i++) {
        const struct code_name *code = study_code(study, &site->frames, i);
        if (!code->frames.count && i == first)
            return CAUSE_UNTOLD;
        VEC_EACH (frame, &code->frames) {
            enum lock_role role = lock_function_named(frame->function).role;
            site->entry = site->waiter = (uint32_t)i;
            if (role == LOCK_TAKES || (role == LOCK_UNRELATED && !frame->is_library &&
                                       function_ends_in_lock(frame->function)))
                return CAUSE_LOCK;
            if (frame->is_library || role > LOCK_TAKES)
                return CAUSE_OTHER;
        }
    }
    return first < site->frames.count ? CAUSE_OTHER : CAUSE_UNTOLD;
}

/* Goes outward through the lock's own code, which may yet show that the thread is idle. */
static enum sleep_cause follow_lock(struct sleep_site *site, const struct frame_role *roles)
{
    site->waiter = site->entry + 1;
    for (uint32_t i = site->waiter; i < site->frames.count; i++) {
        const struct lock_function *lock = &roles[i].lock;
        if (lock->role == LOCK_AT_BARRIER ||
            (lock->role == LOCK_AWAITS && site->futex == FUTEX_ELSEWHERE))
            return CAUSE_OTHER;
        if (lock->role == LOCK_UNRELATED && roles[i].is_named && !roles[i].is_library)
            break;
        /* Of the C library's own frames, the outermost knows best what kind of lock it is. */
        if (lock->sleeps_on_lock && site->futex != FUTEX_ELSEWHERE) {
            site->entry = i;
            site->what = lock->what;
        }
        if (lock->role != LOCK_UNRELATED || (roles[i].is_in_library && site->waiter == i))
            site->waiter = i + 1;
    }
    return CAUSE_LOCK;
}

/* Code without names that sleeps without the C library may be a stripped runtime's. */
static bool is_asked_by_program(const struct frame_role *roles, size_t count)
{
    for (size_t i = 0; i < count && !roles[i].is_runtime; i++)
        if (!roles[i].is_in_library)
            return roles[i].is_named || roles[0].is_in_library;
    return false;
}

static enum sleep_cause find_cause(struct lock_study *study, struct sleep_site *site)
{
    struct frame_role roles[MOST_LOCK_FRAMES] = {0};
    size_t count = site->frames.count;
    for (size_t i = 0; i < count; i++) {
        roles[i] = role_at(study, &site->frames, i);
        site->is_in_condition |= roles[i].is_condition;
    }
    site->is_of_program = is_asked_by_program(roles, count);
    size_t taker = find_taker(site, roles);
    bool is_own_futex = roles[0].is_syscall || !roles[0].is_library;
    bool is_mutex = site->shape == SLEEP_MUTEX && !roles[0].is_syscall;
    bool expects_two = site->shape == SLEEP_MUTEX || site->shape == SLEEP_FUTEX_TWO;
    site->futex = FUTEX_AT_START;
    site->what = is_mutex ? "mutex" : "lock";
    site->has_owner = is_mutex;
    if (taker < count && (roles[taker].lock.sleeps_on_lock || !is_mutex)) {
        const struct frame_role *role = &roles[taker];
        site->entry = (uint32_t)taker;
        site->what = is_mutex ? site->what : role->lock.what;
        site->is_anonymous = role->lock.is_anonymous;
        site->has_owner |= role->is_posix_rwlock;
        site->futex = role->is_posix_rwlock  ? FUTEX_IN_POSIX_RWLOCK
                      : role->is_rust_writer ? FUTEX_IN_RUST_RWLOCK
                      : role->lock.sleeps_on_lock || (is_own_futex && expects_two)
                          ? FUTEX_AT_START
                          : FUTEX_ELSEWHERE;
        return follow_lock(site, roles);
    }
    if (is_mutex)
        return follow_lock(site, roles);
    return is_own_futex && expects_two ? cause_of_own_futex(study, site, roles[0].is_syscall)
                                       : CAUSE_OTHER;
}

const struct sleep_site *sleep_site_of(struct lock_study *study, const struct sleep *sleep)
{
    const struct sleep_site **known = &study->site_of_stack[sleep->stack];
    if (*known != NULL)
        return *known;
    const struct sleep_stack *stack = &study->evidence.stacks.items[sleep->stack];
    struct frame_chain frames = {stack->pid, .time = stack->time};
    uint64_t callers[MOST_LOCK_FRAMES - 1];
    frames_set(&frames, stack->pc, callers,
               sleep_stack_callers(&study->unwinder, stack, callers, COUNT_OF(callers)));
    uint64_t key = hash_combine(frames_hash(&frames, 0), stack->shape);
    bool is_new;
    struct sleep_site *site =
        study_recall(study, &study->sites, stack->label ? key ^ hash_string(stack->label) : key,
                     sizeof *site, &is_new);
    if (is_new) {
        *site = (struct sleep_site){frames, stack->shape, .label = stack->label};
        site->cause = find_cause(study, site);
        site->waiter = (uint32_t)min_u64(site->waiter, frames.count - 1);
    }
    return *known = site;
}
