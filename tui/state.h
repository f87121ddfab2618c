/* What the viewer's files share. */
#pragma once

#include "tui/list.h"
#include "tui/profile.h"
#include "tui/viewer.h"

/* Those before the map look over the whole recording; the rest into one line of one finding. */
enum tab {
    TAB_FINDINGS,
    TAB_OBJECTS,
    TAB_FUNCTIONS,
    TAB_LINES,
    TAB_SUMMARY,
    TAB_PROFILE,
    TAB_MEMORY,
    TAB_WAITS,
    TAB_CALLS,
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
    bool is_outdated; /* to be written again, with `top` kept */
};

struct viewer {
    struct viewer_request *request;
    struct auxc2c_analysis *analysis;
    struct view view;
    char itrace[TYPED_SIZE];
    struct screen *screen;
    struct live *live; /* NULL for a recording */
    struct page page;  /* for whatever is being drawn */

    enum tab tab, came_from;
    const struct pane *overlay; /* shown over the tab until the user goes back; or NULL */
    struct code_view *code;     /* the uppermost that open_code opened */
    struct kept_code tab_code, previewed_code;
    struct profile_tab profile;
    struct memory_tab memory;
    struct callers_tab callers;
    struct call_view *calls;
    struct rows wait_rows, party_rows, moment_rows;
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
struct list *fresh_list(struct viewer *viewer, enum list_kind kind);
/* The access that the keys act on, or NULL. */
const struct access *current_access(struct viewer *viewer);
void go_to_tab(struct viewer *viewer, enum tab tab);
void open_line(struct viewer *viewer, const struct line *line, enum tab tab);
void restart_accesses(struct viewer *viewer);
void refilter(struct viewer *viewer);
/* Drops all that refers to the analysis. */
void forget_analysis(struct viewer *viewer);
size_t line_position(const struct line *line);

/* live.c */
bool live_begin(struct viewer *viewer, struct error *error);
void live_end(struct viewer *viewer);
/* Draws each new analysis until a key is pressed. */
struct press live_next_press(struct viewer *viewer);
/* For the start of the last row. */
void write_live_state(const struct viewer *viewer, struct page *page);

/* place.c */
/* Whether the analysis still has what the user has opened. */
bool has_place(const struct viewer *viewer, const struct analysis *analysis);
/* Shows that one instead, with everything where it was. The earlier one must still be there. */
void carry_place(struct viewer *viewer, struct auxc2c_recording *recording,
                 const struct analysis *analysis);

/* pane.c */
/* NULL for the tabs that are lists or documents. */
const struct pane *tab_pane(enum tab tab);
const char *tab_name(enum tab tab);
/* The tabs of the bar, in order. Returns how many. */
size_t offered_tabs(const struct viewer *viewer, enum tab tabs[TAB_COUNT]);
/* Both NULL unless a pane is on the screen. */
const struct pane *current_pane(const struct viewer *viewer);
struct rows *current_rows(struct viewer *viewer);
void forget_panes(struct viewer *viewer);
/* Selects the next row that has `text`. */
bool pane_find(struct viewer *viewer, const char *text);

/* waits.c */
extern const struct pane waits_pane;

/* code_view.c */
/* Shows the function around an instruction, over the tab. For a return address, pass it less one.
 */
void open_code(struct viewer *viewer, uint32_t pid, uint64_t time, uint64_t ip);
void forget_code(struct viewer *viewer);

/* documents.c */
/* Whether the line of a page that starts at `line` has `text`, in either case. */
bool line_has(struct page *page, const char *line, const char *text);
/* Writes the current tab's document, or the help, unless it is up to date. */
void prepare_document(struct viewer *viewer, unsigned height);
/* Scrolls to the next line that has `text`. */
bool document_find(struct document *document, const char *text);
void document_free(struct document *document);

/* draw.c */
/* The heading of the open finding, onto the viewer's page. */
void write_line_title(struct viewer *viewer);
void draw_viewer(struct viewer *viewer);
/* As many of "q:quit Tab:next_tab" as end before column `width`. */
void write_hints(struct page *page, const char *hints, unsigned width);
void draw_progress(struct viewer *viewer, const char *stage, uint64_t done, uint64_t total);

/* preview.c */
/* What goes under a list, about its selected row, onto the viewer's page. */
void write_preview(struct viewer *viewer, const struct list *list, unsigned rows);

/* keys.c */
void handle_press(struct viewer *viewer, struct press press);
void show_help(struct page *page, bool is_live);

/* prompt.c */
/* Lets the user edit `text`, calling `changed` (if not NULL) after each key. False if cancelled. */
bool ask(struct viewer *viewer, const char *prompt, char text[TYPED_SIZE],
         void (*changed)(struct viewer *viewer));
void tell(struct viewer *viewer, const char *format, ...) PRINTF_LIKE(2);

/* viewer.c */
/* Draws the screen and waits, unless a key has been typed ahead. */
struct press next_press(struct viewer *viewer);
/* Runs slow work on the recording behind a progress bar, where q stops it. */
bool with_progress(struct viewer *viewer,
                   bool (*work)(struct viewer *viewer, void *context, struct error *error),
                   void *context, struct error *error);
/* On failure the earlier analysis stays, and the user is told why. */
void analyse_again(struct viewer *viewer, const char *itrace, uint32_t line_size);
