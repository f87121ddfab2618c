#include "base/warnings.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MOST_WARNINGS = 200,
};

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    if (!warnings)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&warnings->lock);
    size_t known = warnings->texts.by_hash.count;
    if (known <= MOST_WARNINGS) {
        const char *kept = intern_string(
            &warnings->texts, known < MOST_WARNINGS ? text : "Further warnings are left out.");
        if (kept && warnings->texts.by_hash.count > known)
            (void)VEC_PUSH(&warnings->list, kept);
    }
    pthread_mutex_unlock(&warnings->lock);
}

void warnings_free(struct warnings *warnings)
{
    interned_free(&warnings->texts);
    VEC_FREE(&warnings->list);
}
