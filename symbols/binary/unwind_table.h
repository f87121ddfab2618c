/* A binary's .eh_frame, once for all threads: that of a large program takes many megabytes. */
#pragma once

#include <elfutils/libdw.h>
#include <pthread.h>
#include <stdbool.h>

struct unwind_table {
    pthread_mutex_t lock; /* for `cfi` and its frames, since libdw is not thread-safe */
    Elf *elf;
    Dwarf_CFI *cfi; /* or NULL */
    bool is_go, has_goroutine_register;
};

/* Takes over `elf`. NULL if that is, or without memory. */
struct unwind_table *unwind_table_create(Elf *elf);
/* Accepts NULL. */
void unwind_table_destroy(struct unwind_table *table);
