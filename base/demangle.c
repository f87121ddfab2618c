#include "base/demangle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

char *demangle_symbol(const char *symbol)
{
    size_t length = strcspn(symbol, "@");
    char *bare = strndup(symbol, length), *whole = NULL;
    char *plain = bare ? cplus_demangle(bare, DMGL_AUTO) : NULL;
    if (plain && asprintf(&whole, "%s%s", plain, symbol + length) < 0)
        whole = NULL;
    free(plain);
    free(bare);
    return whole;
}
