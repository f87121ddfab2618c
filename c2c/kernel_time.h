/* What the threads' time in the kernel went to. Shares are of all sampled time. */
#pragma once

#include "base/vec.h"

/* A function of the kernel, or one of the user's that called it. */
struct kernel_share {
    const char *name;   /* never NULL */
    const char *where;  /* a module, a caller's source line or else its binary; or NULL */
    const char *called; /* the library's function that a caller went through; or NULL */
    double share;
};

typedef SPAN(const struct kernel_share) kernel_shares;

struct kernel_time {
    bool is_sampled;
    double share;
    kernel_shares functions, callers; /* costliest first; empty if there is too little to tell */
};
