/* cmocka with the headers it needs first, and a check that shows an error's message. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* scripts/check_skips.py reads the reason. */
#define skip_because(reason)                                                                       \
    do {                                                                                           \
        print_message("skipped: %s [%s]\n", reason, __func__);                                     \
        skip();                                                                                    \
    } while (0)

#define assert_succeeds(call, error)                                                               \
    do {                                                                                           \
        if (!(call))                                                                               \
            fail_msg("%s: %s", #call, (error)->message);                                           \
    } while (0)
