/* What names tell: whose code or type it is, and whether a type is an atomic or a lock. */
#pragma once

#include "naming/store.h"

/* Without parameters, symbol version or Rust's hash. A plain name stays as it is. */
const char *demangle(struct name_store *store, const char *symbol);

/* If `text` starts with GCC's "long unsigned int" or the like: its length, and how people write it.
 */
size_t usual_spelling(const char *text, const char **usual);
/* std::string for its long form, and no inline namespaces or default template arguments. */
const char *shorten_library_names(struct name_store *store, const char *name);

/* Each of these accepts NULL. "Library" means the language's own and system headers. */
bool is_library_file(const char *path);
bool is_library_binary(const char *file_name);
bool is_library_name(const char *qualified_name);
/* One of those, or any other that came with the system. */
bool is_system_binary(const char *path);
bool is_library_frame(const char *file, const char *function);
/* A library's type whose own members are what threads fight over, such as a queue's two ends. */
bool is_concurrent_container(const char *type_name);

/* The atomics and locks of C, C++, Rust, Go, POSIX and Linux. */
bool is_known_primitive(const char *type_name);
/* By its last word, as in "ticket_lock_t" and "LWLock" but not "block" or "locks". */
bool is_named_like_lock(const char *type_name);
/* As in "pg_atomic_uint32" and "RefCount". */
bool is_named_like_atomic(const char *type_name);
/* std::lock_guard and its kin, or a member function of theirs. */
bool is_lock_guard(const char *name);
