/* Every ELF file below a folder, with its build-id. */
#pragma once

#include "base/arena.h"
#include "perfdata/features.h"

struct indexed_file {
    const char *path;
    struct build_id id; /* may be empty */
};

struct folder_index {
    VEC(struct indexed_file) files; /* in the same order in every run */
    struct arena arena;
};

/* Fills a zeroed index with what can be read. Does not follow links to folders. */
void folder_index_build(struct folder_index *index, const char *folder);
void folder_index_free(struct folder_index *index);
