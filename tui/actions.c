/* The keys that change what is shown. */
#include "tui/actions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

void sort_by(struct viewer *viewer, struct list *list, const struct column *column)
{
    if (column && *column->title)
        viewer->out_of_memory |= !list_sort(list, column, &viewer->page);
}

/* Steps to the next column that has a title; 0 stays, which turns the order round. */
void step_sort(struct viewer *viewer, int amount)
{
    struct list *list = current_list(viewer);
    if (!list)
        return;
    const struct grid *grid = &list->measured;
    size_t at = 0;
    while (at + 1 < grid->count && grid->columns[at].spec != grid->sorted_by)
        at++;
    do
        at = (size_t)((int)(at + grid->count) + amount) % grid->count;
    while (!*grid->columns[at].spec->title);
    const struct column *column = grid->columns[at].spec;
    sort_by(viewer, list, column);
    tell(viewer, "Sorted by %s%s%s; r turns the order round.", column->group ? column->group : "",
         column->group ? " " : "", column->title);
}

static void find_next(struct viewer *viewer)
{
    const char *text = viewer->detail_search;
    if (!current_pane(viewer))
        prepare_document(viewer, viewer->body_rows);
    if (*text &&
        !(current_pane(viewer) ? pane_find(viewer, text) : document_find(&viewer->document, text)))
        tell(viewer, "'%s' is not on this page.", text);
}

void start_search(struct viewer *viewer, int amount)
{
    (void)amount;
    bool in_list = current_list(viewer);
    char *text =
        in_list && viewer->tab != TAB_ACCESSES ? viewer->filters.search : viewer->detail_search;
    text[0] = '\0';
    if (in_list) {
        refilter(viewer);
        ask(viewer, "Search", text, refilter);
    } else if (ask(viewer, "Search", text, NULL)) {
        find_next(viewer);
    }
}

void repeat_or_cycle_nodes(struct viewer *viewer, int amount)
{
    static const char *const formats[NODE_FORMATS] = {
        "node numbers", "node{CPUs, share of snoops, share of stores}", "node{CPU list}"};
    (void)amount;
    if (viewer->tab != TAB_ACCESSES || viewer->shows_help || viewer->overlay) {
        if (!current_list(viewer))
            find_next(viewer);
        return;
    }
    viewer->view.node_format = (viewer->view.node_format + 1) % NODE_FORMATS;
    viewer->shows_perf_columns = true;
    restart_accesses(viewer);
    draw_viewer(viewer);
    /* The nodes are the last column. */
    viewer->shift = (unsigned)max_u64(viewer->body_width, screen_columns()) - screen_columns();
    tell(viewer, "Nodes: %s.", formats[viewer->view.node_format]);
}

void cycle_verdict(struct viewer *viewer, int amount)
{
    (void)amount;
    viewer->filters.verdict = (viewer->filters.verdict + 1) % (VERDICT_UNCLEAR + 2);
    refilter(viewer);
}

void ask_filter(struct viewer *viewer, int amount)
{
    static const char *const prompts[] = {"Process (id or name)", "Thread (id or name)",
                                          "Program or library"};
    char *texts[] = {viewer->filters.process, viewer->filters.thread, viewer->filters.binary};
    ask(viewer, prompts[amount], texts[amount], refilter);
}

void clear_filters(struct viewer *viewer, int amount)
{
    (void)amount;
    viewer->filters = (struct filters){0};
    viewer->detail_search[0] = '\0';
    refilter(viewer);
}

void toggle_full_symbols(struct viewer *viewer, int amount)
{
    (void)amount;
    viewer->view.full_symbols = !viewer->view.full_symbols;
    viewer->document.is_written = false;
    viewer->shift = 0;
    tell(viewer, "%s", viewer->view.full_symbols ? "Names in full." : "Names shortened to fit.");
}

void toggle_help(struct viewer *viewer, int amount)
{
    (void)amount;
    viewer->shows_help = !viewer->shows_help;
    viewer->document.is_written = false;
    viewer->shift = 0;
}

void repaint(struct viewer *viewer, int amount)
{
    (void)viewer;
    (void)amount;
    screen_repaint();
}

void edit_source(struct viewer *viewer, const char *recorded, uint32_t number)
{
    if (!recorded) {
        tell(viewer, "No source line is known here.");
        return;
    }
    /* A path that starts with a slash cannot be taken for an option. */
    char *path = realpath(patch_source_path(viewer->view.patch, recorded), NULL), line[16];
    if (!path) {
        tell(viewer, "%s is not on this machine.", recorded);
        return;
    }
    snprintf(line, sizeof line, "+%" PRIu32, number);
    /* The editor's variable may hold options, so a shell splits it; the path stays one word. */
    char *arguments[] = {"/bin/sh", "-c", "eval \"exec ${VISUAL:-${EDITOR:-vi}}\" '\"$@\"'",
                         "auxc2c",  line, path,
                         NULL};
    int status = screen_run(viewer->screen, arguments);
    if (status)
        tell(viewer, "The editor %s. $VISUAL or $EDITOR says which to use.",
             status == 127 ? "was not found" : "failed");
    viewer->document.is_written = false;
    free(path);
}

void open_editor(struct viewer *viewer, int amount)
{
    (void)amount;
    const struct access *access = current_access(viewer);
    struct code_frame own = access ? access_own_code(access)->own : (struct code_frame){0};
    edit_source(viewer, own.file, own.line);
}

void change_itrace(struct viewer *viewer, int amount)
{
    (void)amount;
    char text[TYPED_SIZE];
    memcpy(text, viewer->itrace, sizeof text);
    if (viewer->live)
        tell(viewer, "For other --itrace options, save the window with w and report on that.");
    else if (ask(viewer, "Analyse again with --itrace (empty for M)", text, NULL))
        analyse_again(viewer, text, 0);
}

void change_line_size(struct viewer *viewer, int amount)
{
    (void)amount;
    char text[TYPED_SIZE] = "", prompt[64];
    uint64_t size;
    snprintf(prompt, sizeof prompt, "Analyse again with line size (now %" PRIu32 ")",
             viewer->view.analysis->line_size);
    if (!ask(viewer, prompt, text, NULL) || !*text)
        return;
    if (text_to_u64(text, &size) && size && size <= UINT32_MAX)
        analyse_again(viewer, NULL, (uint32_t)size);
    else
        tell(viewer, "'%s' is not a line size, such as 128.", text);
}
