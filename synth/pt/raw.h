/* A bare Intel PT stream and its code, as libipt's ptxed takes them, made into a recording. */
#pragma once

#include "symbols/given_code.h"
#include "symbols/machine.h"

struct raw_pt {
    SPAN(const char *const) elf_files; /* FILE[:BASE] */
    SPAN(const char *const) raw_files; /* FILE[:FROM[-TO]]:BASE */
    const char *cpu;                   /* FAMILY/MODEL[/STEPPING], or NULL */
};

/*
 * The file has one thread, and a mapping for each segment of the ELF files. `code` gets all the
 * code, also on failure. `arena` must outlive the file.
 */
struct perf_file *raw_pt_open(const char *path, const char *name, const struct raw_pt *options,
                              struct arena *arena, given_code_list *code, struct error *error);
