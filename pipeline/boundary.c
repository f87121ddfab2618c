#include "pipeline/boundary.h"

#include <string.h>

static size_t size_of(const void *sized)
{
    size_t size;
    memcpy(&size, sized, sizeof size);
    return size;
}

bool sized_import(void *ours, size_t our_size, const void *theirs, struct error *error)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return true;
    size_t size = size_of(theirs);
    if (size < sizeof size)
        return FAIL(error, ERROR_USAGE, "a struct's size member is not set; use AUXC2C_INIT");
    for (size_t i = our_size; i < size; i++)
        if (((const uint8_t *)theirs)[i])
            return FAIL(error, ERROR_UNSUPPORTED,
                        "an option at byte %zu is newer than libauxc2c " AUXC2C_VERSION
                        "; leave it zero or upgrade the library",
                        i);
    memcpy(ours, theirs, min_u64(size, our_size));
    return true;
}

enum auxc2c_status sized_export(void *theirs, const void *ours, size_t our_size)
{
    size_t size = theirs ? size_of(theirs) : 0, known = min_u64(size, our_size);
    if (size < sizeof size)
        return AUXC2C_BAD_ARGUMENT;
    memcpy((char *)theirs + sizeof size, (const char *)ours + sizeof size, known - sizeof size);
    memset((char *)theirs + known, 0, size - known);
    return AUXC2C_OK;
}

enum auxc2c_status status_of(const struct error *error, struct auxc2c_error *theirs)
{
    static const enum auxc2c_status statuses[] = {
        [ERROR_NONE] = AUXC2C_SYSTEM_ERROR, [ERROR_USAGE] = AUXC2C_BAD_ARGUMENT,
        [ERROR_INPUT] = AUXC2C_BAD_INPUT,   [ERROR_SYSTEM] = AUXC2C_SYSTEM_ERROR,
        [ERROR_MEMORY] = AUXC2C_NO_MEMORY,  [ERROR_UNSUPPORTED] = AUXC2C_UNSUPPORTED,
        [ERROR_LIMIT] = AUXC2C_PAST_LIMIT,  [ERROR_CANCELLED] = AUXC2C_CANCELLED,
    };
    const size_t start = offsetof(struct auxc2c_error, message);
    if (theirs && theirs->size > start) {
        size_t room = min_u64(theirs->size - start, sizeof theirs->message);
        size_t length = strnlen(error->message, room - 1);
        memcpy(theirs->message, error->message, length);
        theirs->message[length] = '\0';
    }
    return statuses[error->kind];
}
