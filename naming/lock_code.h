/* What a function's name says of its part in a lock. */
#pragma once

#include <stdbool.h>

enum lock_role {
    LOCK_UNRELATED,
    LOCK_HELPER, /* of a lock's own code */
    LOCK_TAKES,
    LOCK_RELEASES,
    LOCK_AWAITS, /* a lock's way of waiting for a condition */
    LOCK_AT_BARRIER,
};

struct lock_function {
    enum lock_role role;
    const char *what;    /* "mutex", "rwlock", ...; NULL for no lock */
    bool is_slow_path;   /* the rest is inlined in its caller, which branches here at need */
    bool sleeps_on_lock; /* its futex is a word of the lock, rather than the thread's own */
    bool is_anonymous;   /* its argument, if any, does not tell one lock from another */
    bool is_known;       /* as a library's, so it may lie many frames above the sleep */
};

/* Takes a demangled name, or NULL. */
struct lock_function lock_function_named(const char *name);
/* A weaker sign, for a function that calls futex itself: "lock", "take_lock". */
bool function_ends_in_lock(const char *name);
