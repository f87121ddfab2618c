/* The binaries of one recording, and what the rest of symbols/ needs to know of each. */
#pragma once

#include "symbols/binary/binary.h"
#include "symbols/binary/file_identities.h"
#include "symbols/binary/locator.h"
#include "symbols/binary/symbol_table.h"
#include "symbols/kernel/kept.h"
#include "symbols/kernel/patch_sites.h"
#include "symbols/once.h"

struct segment {
    uint64_t address, memory_size;
    uint64_t offset, file_size;
    bool executable;
    struct once reading;
    uint8_t *bytes;
};

/* Each `once` guards the fields that follow it. */
struct binary {
    struct binary_identity identity;
    struct binary_locator *locator;
    bool is_program;      /* it has code or a build-id: no mere data file */
    atomic_bool needed;   /* something was asked of it */
    const char *left_out; /* of an archive: the first file of its DWARF that was not found */
    const kept_list *module_sections; /* set for a kernel module whose place is known */

    struct once opening;
    struct elf_file *unlinked; /* what a module's `file` was made from */
    struct elf_file *file;     /* its debug file, if nothing else was found; or NULL */
    char *impostor;
    VEC(struct segment) segments;

    struct once finding_debug;
    struct elf_file *debug;

    struct once reading_symbols;
    struct symbol_table symbols;
    struct once reading_frames;
    struct symbol_table frames;

    struct once reading_patch_sites;
    patch_sites patch_sites; /* linking a module begins the list */
    bool has_patch_sites;

    struct once reading_table;
    uint64_t table_start;
    SPAN(uint64_t) table; /* the file's own address in each slot of the GOT; 0 if it is not known */

    struct once opening_elf;
    Elf *elf;
    struct once opening_unwind_table;
    struct unwind_table *unwind_table;
    struct once opening_dwarf;
    struct debug_data *debug_data;
};

struct binaries {
    struct binary_locator *locator;
    struct shelf *shelf; /* the owner of those in `all`, unless it is NULL */
    struct interned paths;
    struct table facts; /* what the feature sections say of each path */
    file_identities files;
    struct table by_identity; /* of struct binary_slot */
    VEC(struct binary *) all; /* in the order of their first mapping */
};

/* Fills a zeroed `binaries`, which is to be freed even after a failure. */
bool binaries_init(struct binaries *binaries, const struct perf_file *file,
                   const struct symbol_paths *paths, struct warnings *warnings,
                   struct error *error);
void binaries_free(struct binaries *binaries);
/* Sets `mapping->binary`, where there can be one. False without memory. */
bool binaries_attach(struct binaries *binaries, const struct mmap_record *record, uint64_t time,
                     struct mapping *mapping);
/* The one with this identity, made if need be. NULL without memory. */
struct binary *binaries_get(struct binaries *binaries, struct binary_identity identity);
void binaries_warn_of_missing(struct binaries *binaries, struct warnings *warnings);

/* NULL without memory. */
struct binary *binary_create(const struct binary_identity *identity,
                             struct binary_locator *locator);
void binary_destroy(struct binary *binary);

/* Looks for the file, without counting the binary as needed. NULL if it was not found. */
const struct elf_file *binary_file(struct binary *binary);
void binary_mark_needed(struct binary *binary);

/* Whether a loadable segment covers the address, .bss included. */
bool binary_covers(struct binary *binary, uint64_t address);
/* Places a run-time address by one mapping of a binary. Accepts NULL, and a mapping of none. */
bool binary_place(const struct mapping *mapping, uint64_t address, struct image_address *image);
