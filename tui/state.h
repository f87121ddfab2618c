/* What the viewer's files share. */
#pragma once

#include "tui/list.h"
#include "tui/screen.h"
#include "tui/viewer.h"

/* The first five look over the whole analysis; the rest look into one line of one finding. */
enum tab {
    TAB_FINDINGS,
    TAB_OBJECTS,
    TAB_FUNCTIONS,
    TAB_LINES,
    TAB_SUMMARY,
    TAB_MAP,
    TAB_ACCESSES,
    TAB_CALLERS,
    TAB_SOURCE,
    TAB_ASSEMBLY,
    TAB_TIME,
    TAB_RIVALS,
    TAB_ADVICE,
    TAB_COUNT,
};

/* A page that scrolls. */
struct document {
    struct page page;
    VEC(size_t) starts; /* of each line in the page's text */
    unsigned widest;
    size_t top;
    size_t found; /* the line that a search ended on, plus one; or 0 */
    bool is_written;
};

struct viewer {
    struct viewer_request *request;
    struct auxc2c_analysis *analysis;
    struct view view;
    char itrace[TYPED_SIZE];
    struct screen *screen;
    struct page page; /* for whatever is being drawn */

    enum tab tab, came_from;
    bool shows_help, shows_perf_columns, previews_callers;
    struct list lists[LIST_KINDS];
    struct filters filters;
    char detail_search[TYPED_SIZE]; /* everywhere but in the lists over the whole analysis */
    const struct line *line;        /* the one that is open */
    struct document document;
    unsigned shift; /* columns scrolled off to the left */

    /* Where things were last drawn, for the mouse and the paging keys. */
    unsigned tab_ends[TAB_COUNT];
    struct grid grid;
    unsigned first_row, body_rows, body_width;

    const char *prompt; /* while the user types `typed` on the last row */
    const char *typed;
    char message[1024];
    unsigned undrawn_keys;
    bool done, out_of_memory;
};

static inline bool tab_is_detail(enum tab tab)
{
    return tab >= TAB_MAP;
}

/* navigation.c */
/* The list on the screen, brought up to date; NULL if the screen shows a document. */
struct list *current_list(struct viewer *viewer);
/* The access that the keys act on, or NULL. */
const struct access *current_access(struct viewer *viewer);
void go_to_tab(struct viewer *viewer, enum tab tab);
void open_line(struct viewer *viewer, const struct line *line, enum tab tab);
void restart_accesses(struct viewer *viewer);
void refilter(struct viewer *viewer);
/* Drops all that refers to the analysis. */
void forget_analysis(struct viewer *viewer);
size_t line_position(const struct line *line);

/* documents.c */
/* Writes the current tab's document, or the help, unless it is up to date. */
void prepare_document(struct viewer *viewer, unsigned height);
/* Scrolls to the next line that has `text`. */
bool document_find(struct document *document, const char *text);
void document_free(struct document *document);

/* draw.c */
void draw_viewer(struct viewer *viewer);
void draw_progress(struct viewer *viewer, const char *stage, uint64_t done, uint64_t total);

/* preview.c */
/* What goes under a list, about its selected row, onto the viewer's page. */
void write_preview(struct viewer *viewer, const struct list *list, unsigned rows);

/* keys.c */
void handle_press(struct viewer *viewer, struct press press);
void show_help(struct page *page);

/* prompt.c */
/* Lets the user edit `text`, calling `changed` (if not NULL) after each key. False if cancelled. */
bool ask(struct viewer *viewer, const char *prompt, char text[TYPED_SIZE],
         void (*changed)(struct viewer *viewer));
void tell(struct viewer *viewer, const char *format, ...) PRINTF_LIKE(2);

/* viewer.c */
/* Draws the screen and waits, unless a key has been typed ahead. */
struct press next_press(struct viewer *viewer);
/* On failure the earlier analysis stays, and the user is told why. */
void analyse_again(struct viewer *viewer, const char *itrace, uint32_t line_size);
