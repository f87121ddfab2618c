/* The slots of the GOT that the binary alone settles. One for each worker. */
#pragma once

#include "symbols/machine.h"

enum {
    LINKED_PAGES = 256,
};

struct linked_page {
    uint64_t page, first_time, last_time, bias;
    struct binary *binary; /* NULL if the page is of none */
    uint32_t pid;
};

/* Set `machine`, and zero the rest. */
struct linked_words {
    struct machine *machine;
    struct linked_page pages[LINKED_PAGES];
};

bool linked_words_value(struct linked_words *words, uint32_t pid, uint64_t address, uint64_t time,
                        uint64_t *value);
