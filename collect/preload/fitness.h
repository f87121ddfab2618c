/* Whether a program can load the tracker. The recorder asks this too. Nothing here allocates. */
#pragma once

#include <stdbool.h>

enum fitness {
    FITNESS_FIT,       /* also what cannot be read */
    FITNESS_STATIC,    /* it ignores the tracker, but what it starts may not */
    FITNESS_FOREIGN,   /* its loader would complain of the tracker, or give up */
    FITNESS_SANITIZED, /* its sanitizer must be loaded first, and own the heap */
};

/* `path` may be relative to the open `folder`. A script is as fit as its interpreter. */
enum fitness fitness_of_path(int folder, const char *path);
enum fitness fitness_of_descriptor(int fd);
/* Also takes a list, as in LD_PRELOAD. */
bool is_sanitizer_library(const char *name);
