/*
 * A function that can fail returns false or NULL and fills the error, its last parameter.
 * The message is for the user: it names the file, the cause and the way out.
 */
#pragma once

#include "base/util.h"

enum error_kind {
    ERROR_NONE,
    ERROR_USAGE,       /* the caller asked for something that makes no sense */
    ERROR_INPUT,       /* a file is not what it should be */
    ERROR_SYSTEM,      /* the operating system refused */
    ERROR_MEMORY,      /* an allocation failed */
    ERROR_UNSUPPORTED, /* valid, but beyond this build or machine */
    ERROR_LIMIT,       /* past one of base/limits.h */
    ERROR_CANCELLED,   /* a callback asked to stop */
};

struct error {
    enum error_kind kind;
    char message[1024];
};

/* The arguments may include the error's own message, to add context to it. */
void error_set(struct error *error, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
/* Appends ": " and the text of errno. */
void error_set_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_set_memory(struct error *error);

/* For `return FAIL(...)`. Macros, so that static analysers see the false. */
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
#define FAIL_ERRNO(error, ...) (error_set_errno(error, __VA_ARGS__), false)
#define FAIL_MEMORY(error) (error_set_memory(error), false)
