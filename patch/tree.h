/* The sources under the root, and the changes to them so far. For the files of this folder. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "patch/patch.h"
#include "patch/tokens.h"

struct source_file {
    const char *path; /* from the root */
    struct buffer text;
    enum language language; /* as which it was read; C stands for C++ too */
    struct token_list tokens;
};

typedef VEC(const struct source_file *) source_list;

/* The order of the changes at one place. Two findings may ask for the same; one is kept. */
enum splice_rank {
    RANK_CLOSE,
    RANK_NEW_ITEM,
    RANK_GAP,
    RANK_ALIGNMENT,
    RANK_SPECIFIERS,
    RANK_OPEN,
};

struct splice {
    const struct source_file *file;
    size_t offset, removed;
    enum splice_rank rank;
    bool yields; /* to another of its rank */
    size_t number;
    const char *text;
};

/* A source file somewhere under the root, which may not have been read. */
struct listed_file {
    const char *path;
    SPAN(struct listed_file *) includes;
    bool is_read, sees_it;
};

/* A number of bytes in the source that an edit has had to reckon with. */
struct size_claim {
    const struct token *number;
    const struct edit *edit;
};

enum reach {
    REACH_UNIT,
    REACH_INCLUDERS, /* and every file in the root that includes the declaration */
    REACH_PROGRAM,   /* and the binary's other units */
};

struct patch {
    char *root;
    bool is_root_named;
    struct arena arena;
    struct table by_recorded_path;
    VEC(struct source_file *) files;
    VEC(struct listed_file) listed; /* by the last part of the path */
    bool is_listed, is_list_whole;
    VEC(struct splice) splices;
    VEC(struct size_claim) claims;
    struct buffer refusal; /* of the edit at hand */
    bool failed;           /* for want of memory */
};

/* Says why the edit at hand cannot be made. The first reason stands. */
void patch_refuse(struct patch *patch, const char *format, ...) PRINTF_LIKE(2);
#define REFUSE(patch, ...) (patch_refuse(patch, __VA_ARGS__), false)
/* Refuses an edit that the source has already. Always false. */
bool refuse_repeat(struct patch *patch, const struct source_file *file, const struct token *at);
/* Never NULL. */
const char *patch_printf(struct patch *patch, const char *format, ...) PRINTF_LIKE(2);
/* "src/pool.c:12" */
const char *source_place(struct patch *patch, const struct source_file *file,
                         const struct token *at);

/* The file that a path of the debug information stands for, or NULL. */
struct source_file *source_open(struct patch *patch, const struct declaration *from,
                                const char *path);
/* The file at a path from the root, or NULL. */
struct source_file *source_in_root(struct patch *patch, const char *path);
/* The same for a file that Fortran includes, whatever its name ends in. */
struct source_file *source_as_fortran(struct patch *patch, const char *path);
/* By its ending; unknown if it is no source. */
enum language language_of_file(const char *path);
/* Fills `listed`, once. */
void list_sources(struct patch *patch);
/* The file of the declaration itself. Refuses if there is none. */
struct source_file *source_of(struct patch *patch, const struct declaration *declared);
/* Adds the file unless it is NULL or there already. */
void source_list_add(struct patch *patch, source_list *list, const struct source_file *file);
/* Whether no other unit can see it. */
bool is_in_main_file(const struct declaration *declared);
/* The files that can see a declaration, with all that they include. Its own comes first. */
void sources_around(struct patch *patch, const struct declaration *declared, enum reach reach,
                    source_list *list);
/* After sources_around: adds the Rust files of any crate in the root that have the name. */
void rust_sources_naming(struct patch *patch, const char *name, source_list *list);
/* Whether the file at a full path has the name, outside its comments. */
bool is_named_in(struct patch *patch, const char *path, const char *name);
/* Refuses if a unit of the binary that cannot be patched has the declared name. */
bool check_outsiders(struct patch *patch, const struct declaration *declared);

struct splice *splice_text(struct patch *patch, const struct source_file *file, const char *at,
                           size_t removed, enum splice_rank rank, const char *text);
/* Puts text around a stretch of tokens. Either may be empty. */
void splice_around(struct patch *patch, const struct source_file *file, const struct token *first,
                   const struct token *last, const char *before, const char *after);
/*
 * Puts an item between a token and the one before: on a line of its own, indented as `model` is and
 * above the token's comments, if the two are on different lines. Its line breaks are \n.
 */
void splice_item(struct patch *patch, const struct source_file *file, const struct token *next,
                 const struct token *model, enum splice_rank rank, const char *item);
/* The file's line end, and the indentation of the token's line. */
const char *line_break_at(struct patch *patch, const struct source_file *file,
                          const struct token *token);
/* With `line_break` for each \n. */
const char *with_line_breaks(struct patch *patch, const char *text, const char *line_break);

/* Each makes one edit or refuses; its splices are then taken back by the caller. */
bool patch_c_record(struct patch *patch, const struct edit *edit);
bool patch_c_variable(struct patch *patch, const struct edit *edit);
bool patch_c_array(struct patch *patch, const struct edit *edit);
bool patch_c_blocks(struct patch *patch, const struct edit *edit);
bool patch_rust(struct patch *patch, const struct edit *edit);
bool patch_go(struct patch *patch, const struct edit *edit);
bool patch_fortran(struct patch *patch, const struct edit *edit);
