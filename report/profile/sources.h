/* The source files of a function, as they are now. */
#pragma once

#include "naming/source_fit.h"
#include "patch/patch.h"
#include "synth/code_reader.h"

struct source_text {
    struct source_lines content; /* no lines if it cannot be read */
    const char *path;            /* where it was looked for */
    enum source_fit fit;
    struct buffer bytes;
};

/* Set `patch`, which may be NULL, and `namer`; the rest starts as zeros. */
struct source_texts {
    struct patch *patch;
    struct namer *namer;
    VEC(struct source_text *) files;
    struct arena arena;
};

/* `place` is some code that came from the file. NULL without memory. */
const struct source_text *source_text_of(struct source_texts *texts, const char *recorded,
                                         const struct code_place *place);
/* NULL unless the file has that line, and it is still the one that was compiled. */
const char *source_text_line(const struct source_text *text, uint32_t number);
void source_texts_free(struct source_texts *texts);
