/*
 * PART_RUNTIME_NAMES: what the recorder read from the memory of a JVM or of Python.
 * docs/file-format.md has its lines. Kinds, methods and a code's scopes are numbered from 1.
 */
#pragma once

#include "symbols/jit/jit_names.h"

enum {
    RUNTIME_NAMES_VERSION = 1,
    MOST_INLINED_SCOPES = 64,
};

/* Never renumber. */
enum runtime_form {
    FORM_INSTANCE,
    FORM_STATICS,      /* the static fields of a class */
    FORM_ARRAY,        /* its last field stands for all the elements */
    FORM_CARDS,        /* the collector's card table */
    FORM_TESTED_CARDS, /* one whose cards are written only if they change */
    FORM_PYTHON,
    FORM_PROFILE, /* what the JVM counts about a method until it is optimised */
    RUNTIME_FORMS,
};

struct runtime_field {
    const char *name, *type;
    const char *modifiers; /* "private volatile " */
    const char *declarer;  /* the class */
    uint32_t offset, size;
    bool is_library;
};

struct runtime_kind {
    const char *name;
    enum runtime_form form;
    bool is_library;
    SPAN(const struct runtime_field) fields;
};

struct runtime_object {
    uint64_t start, size;
    const struct runtime_kind *kind;
    const struct runtime_field *holder; /* a field that leads to it, or NULL */
};

struct runtime_method {
    const char *name, *file; /* the file may be NULL */
    bool is_library;
};

struct runtime_frame {
    const struct runtime_method *method;
    uint32_t line; /* 0 if not known */
};

/* NULL, for a recording without the part, is empty. Thread-safe once loaded. */
struct runtime_names;

/* Adds the names of code to `code`, before that is loaded itself. */
bool runtime_names_load(struct runtime_names **names, const struct perf_file *file,
                        struct jit_names *code, struct warnings *warnings, struct error *error);
void runtime_names_free(struct runtime_names *names);

/* What held `address` at `time`. NULL if nothing was seen there, or several things were. */
const struct runtime_object *runtime_object_at(const struct runtime_names *names, uint32_t pid,
                                               uint64_t time, uint64_t address);
/* The methods at an address in `code`, innermost first. Returns how many. */
size_t runtime_frames(const struct runtime_names *names, const struct jit_name *code,
                      uint64_t address, struct runtime_frame frames[MOST_INLINED_SCOPES]);
