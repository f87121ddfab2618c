/* Finds the word that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    size_t length;
    const char *best; /* NULL while nothing is close enough */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
