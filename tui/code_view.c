/* The code of any function, over the tab that led to it. */
#include <inttypes.h>
#include <stdlib.h>

#include "decoder/insn.h"
#include "tui/state.h"

enum {
    LARGEST_FUNCTION = 1 << 18,
};

struct code_view {
    uint32_t pid;
    uint64_t time;
    VEC(uint64_t) addresses;
    struct rows rows;
};

static size_t format_at(struct viewer *viewer, uint64_t address, struct buffer *out)
{
    struct machine *machine = recording_of(viewer->request->recording)->machine;
    uint8_t bytes[INSN_MAX_LENGTH];
    size_t size = machine_read_code(machine, viewer->code->pid, viewer->code->time, address, bytes,
                                    sizeof bytes);
    return insn_format(machine_arch(machine), bytes, size, address, out);
}

static struct rows *code_rows(struct viewer *viewer)
{
    return &viewer->code->rows;
}

static void write_instruction(struct viewer *viewer, struct page *page, size_t index)
{
    page_printf(page, STYLE_FAINT, " %" PRIx64 "  ", viewer->code->addresses.items[index]);
    format_at(viewer, viewer->code->addresses.items[index], page_draft(page));
    page_put(page, STYLE_PLAIN, buffer_text(&page->draft));
}

void open_code(struct viewer *viewer, uint32_t pid, uint64_t time, uint64_t ip)
{
    static const struct pane pane = {
        .name = "Code", .rows = code_rows, .write_row = write_instruction};
    struct symbol function;
    forget_code(viewer);
    struct code_view *code = viewer->code = calloc(1, sizeof *code);
    viewer->out_of_memory |= !code;
    if (!code)
        return;
    *code = (struct code_view){.pid = pid, .time = time};
    if (!machine_symbol(recording_of(viewer->request->recording)->machine, pid, time, ip,
                        &function))
        function.size = 0;
    for (uint64_t at = 0, length;
         at < min_u64(function.size, LARGEST_FUNCTION) &&
         (length = format_at(viewer, function.start + at, page_draft(&viewer->page)));
         at += length) {
        code->rows.selected =
            function.start + at <= ip ? code->addresses.count : code->rows.selected;
        viewer->out_of_memory |= !VEC_PUSH(&code->addresses, function.start + at);
    }
    code->rows.count = code->addresses.count;
    if (code->rows.count)
        viewer->overlay = &pane;
    else
        tell(viewer, "That code is not to be had here. --symfs DIR says where the binaries are.");
}

void forget_code(struct viewer *viewer)
{
    if (viewer->code)
        VEC_FREE(&viewer->code->addresses);
    free(viewer->code);
    viewer->code = NULL;
    viewer->overlay = NULL;
}
