/* Code that the user has placed at an address, for a trace that comes without its mappings. */
#pragma once

#include "base/vec.h"

struct given_code {
    uint64_t start, size;
    int fd; /* the list's own */
    uint64_t file_offset;
};

/* Where two overlap, the later holds. */
typedef VEC(struct given_code) given_code_list;

size_t given_code_read(const given_code_list *list, uint64_t address, uint8_t *bytes, size_t size);
void given_code_free(given_code_list *list);
