#include "naming/lock_code.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "naming/vocabulary.h"

enum {
    LONGEST_PART = 96,
};

/* "std::vector<int>::size" has the scope "vector" and the function "size". */
struct name_parts {
    char scope[LONGEST_PART], function[LONGEST_PART];
};

/* Rust writes a method's type in brackets, "<std::Mutex<T>>::lock", and with a trait "<A as B>". */
static struct name_parts split(const char *name)
{
    struct name_parts parts = {"", ""};
    size_t length = 0;
    int depth = -(name[0] == '<');
    bool is_trait = false;
    for (const char *at = name; *at && (depth > 0 || (*at != '.' && *at != '@')); at++) {
        is_trait = depth == 0 && (text_starts_with(at, " as ") || (is_trait && *at != '>'));
        depth += (*at == '<') - (*at == '>' && depth > 0);
        if (depth > 0 || is_trait || *at == '<' || *at == '>')
            continue;
        if (*at != ':' && length + 1 < LONGEST_PART) {
            parts.function[length++] = *at;
            parts.function[length] = '\0';
        } else if (*at == ':' && length && at[2] != '<') {
            memcpy(parts.scope, parts.function, length + 1);
            parts.function[length = 0] = '\0';
        }
    }
    return parts;
}

static bool has_any(const char *text, const char *const *parts)
{
    while (*parts && !strcasestr(text, *parts))
        parts++;
    return *parts;
}

#define HAS_ANY(text, ...) has_any(text, (const char *const[]){__VA_ARGS__, NULL})

static const char *noun_for(const char *text)
{
    return HAS_ANY(text, "rwlock", "rw_lock", "rwmutex", "shared_", "sharedmutex", "readlock",
                   "writelock")
               ? "rwlock"
           : HAS_ANY(text, "mutex", "mtx") ? "mutex"
                                           : "lock";
}

static bool is_slow(const char *function)
{
    return HAS_ANY(function, "contended", "slow", "wake", "lll_");
}

/* "RawMutex", "shared_lock", "SharedMutexImpl", "lock_guard"; not "MutexQueue" or "OnceLock". */
static bool is_lock_class(const char *scope)
{
    static const char *const suffixes[] = {"Impl",   "_impl", "Base", "_base",   "Guard",
                                           "_guard", "_t",    "_cv",  "_pthread"};
    char name[LONGEST_PART];
    memcpy(name, scope, sizeof name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_ends_with(name, suffixes[i]))
            name[strlen(name) - strlen(suffixes[i])] = '\0';
    return is_named_like_lock(name) && !text_has_word(name, "once lazy latch semaphore sem futex");
}

static struct lock_function of_method(const char *name, const struct name_parts *parts)
{
    const char *scope = parts->scope, *method = parts->function;
    if (text_has_word(scope, "barrier") &&
        (text_starts_with(method, "arrive") || !strcasecmp(method, "wait")))
        return (struct lock_function){.role = LOCK_AT_BARRIER};
    /* Written in small letters, it may as well be a namespace or a crate. */
    bool is_class = !islower((unsigned char)scope[0]) || is_library_name(name) ||
                    method[0] == '~' || !strcmp(method, scope) || !strcmp(method, "lock") ||
                    !strcmp(method, "unlock") || text_ends_with(method, "lock_shared");
    if (!is_class || !is_lock_class(scope))
        return (struct lock_function){0};
    struct lock_function found = {LOCK_HELPER, noun_for(scope), .is_slow_path = is_slow(method)};
    if (method[0] == '~' || HAS_ANY(method, "unlock", "release", "wake") || !strcmp(method, "drop"))
        found.role = LOCK_RELEASES;
    else if (HAS_ANY(method, "wait", "when", "cond") && !strstr(method, "wait_for_readers"))
        found.role = LOCK_AWAITS;
    else if (!strcmp(method, scope)
                 ? !text_ends_with(scope, "utex")
                 : text_has_word(method, "lock rdlock wrlock acquire contended read write readers"))
        found.role = LOCK_TAKES;
    found.sleeps_on_lock = text_ends_with(method, "_contended");
    found.is_known =
        text_starts_with(name + (name[0] == '<'), "absl::") || strstr(name, "parking_lot");
    return found;
}

/* "pthread_mutex_timedlock", "gomp_mutex_lock_slow", "__lll_lock_wait". */
static struct lock_function of_function(const char *function)
{
    static const char *const endings[] = {
        "lock",        "lock64",      "lock_slow", "lock_slowpath",     "lock_full",
        "lock_full64", "lock_common", "lock_wait", "lock_wait_private", "lock_usercnt"};
    bool ends_so = false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        ends_so |= text_ends_with(function, endings[i]);
    if (!ends_so || text_ends_with(function, "block") ||
        !HAS_ANY(function, "mutex_", "mtx_", "rwlock_", "rw_lock_", "futex_", "lll_"))
        return (struct lock_function){0};
    return (struct lock_function){strstr(function, "unlock") ? LOCK_RELEASES : LOCK_TAKES,
                                  noun_for(function), .is_slow_path = is_slow(function),
                                  .sleeps_on_lock =
                                      HAS_ANY(function, "pthread_", "lll_", "gomp_", "mtx_")};
}

struct lock_function lock_function_named(const char *name)
{
    static const struct {
        const char *name;
        struct lock_function is;
    } known[] = {
        {"GOMP_critical_start",
         {LOCK_TAKES, "critical section", .sleeps_on_lock = true, .is_anonymous = true}},
        {"GOMP_critical_name_start", {LOCK_TAKES, "critical section", .sleeps_on_lock = true}},
        {"GOMP_critical_end", {LOCK_RELEASES, .what = "critical section"}},
        {"GOMP_critical_name_end", {LOCK_RELEASES, .what = "critical section"}},
        {"omp_set_lock", {LOCK_TAKES, "lock", .sleeps_on_lock = true}},
        {"omp_unset_lock", {LOCK_RELEASES, .what = "lock"}},
        /* PostgreSQL's backends sleep on a semaphore or a latch of their own. */
        {"PGSemaphoreLock", {LOCK_TAKES, "LWLock", .is_anonymous = true}},
        {"LWLockAcquire", {LOCK_TAKES, "LWLock", .is_anonymous = true}},
        {"LWLockAcquireOrWait", {LOCK_TAKES, "LWLock", .is_anonymous = true}},
        {"LWLockWaitForVar", {LOCK_HELPER, .what = "LWLock"}},
        {"LWLockRelease", {LOCK_RELEASES, .what = "LWLock"}},
        {"ProcSleep", {LOCK_TAKES, "heavyweight lock", .is_anonymous = true}},
        {"WaitOnLock", {LOCK_HELPER, .what = "heavyweight lock"}},
        {"LockAcquireExtended", {LOCK_HELPER, .what = "heavyweight lock"}},
        {"LockAcquire", {LOCK_HELPER, .what = "heavyweight lock"}},
    };
    if (!name)
        return (struct lock_function){0};
    struct name_parts parts = split(name);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        struct lock_function found = known[i].is;
        found.is_known = true;
        if (!strcmp(parts.function, known[i].name))
            return found;
    }
    /* Rust releases a lock by dropping its guard. */
    if (text_starts_with(parts.function, "drop") &&
        HAS_ANY(name, "MutexGuard", "RwLockReadGuard", "RwLockWriteGuard"))
        return (struct lock_function){LOCK_RELEASES, .what = noun_for(name)};
    struct lock_function found = of_method(name, &parts);
    return found.role != LOCK_UNRELATED ? found : of_function(parts.function);
}

bool function_ends_in_lock(const char *name)
{
    struct name_parts parts = split(name ? name : "");
    return !strcmp(parts.function, "lock") || text_ends_with(parts.function, "_lock") ||
           text_ends_with(parts.function, "Lock");
}
