#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    struct error fresh = {.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_set_errno(struct error *error, const char *format, ...)
{
    int number = errno;
    char context[sizeof error->message];
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_set(error, ERROR_SYSTEM, "%s: %s", context, strerror_r(number, cause, sizeof cause));
    errno = number;
}

void error_set_memory(struct error *error)
{
    error_set(error, ERROR_MEMORY, "out of memory");
}
