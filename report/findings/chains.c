#include "report/findings/chains.h"

#include <inttypes.h>

#include "report/findings/wording.h"

enum {
    INDENT = 2,
};

static void show_chain(struct page *page, const struct chain_format *format,
                       const struct access *access, const struct call_chain *chain)
{
    unsigned start = page->column;
    size_t callers = chain->callers.count;
    size_t depth = (format->depth ? min_u64(callers, format->depth) : callers) + 1;
    for (size_t step = 0; step < depth; step++) {
        size_t level = format->outermost_first ? depth - 1 - step : step;
        struct chain_frame frame = chain_frame(access, chain, level);
        if (step && format->layout == CHAINS_FOLDED) {
            page_put(page, STYLE_FAINT, "; ");
        } else if (step) {
            page_end_line(page);
            page_pad_to(page, start);
            page_put(page, STYLE_FAINT, format->outermost_first ? "calls " : "from ");
        }
        page_put(page, level ? STYLE_PLAIN : STYLE_NAME,
                 say_place(page_draft(page), frame.code, frame.address));
        if (format->key == CHAIN_BY_ADDRESS)
            page_printf(page, STYLE_FAINT, " (0x%" PRIx64 ")", frame.address);
    }
    if (depth <= callers)
        page_printf(page, STYLE_FAINT, " (%zu more)", callers + 1 - depth);
    page_end_line(page);
}

void show_chains(struct page *page, const struct chain_format *format, const struct access *access,
                 unsigned indent)
{
    for (size_t i = 0; i < access->chains.count && (!format->limit || i < format->limit); i++) {
        const struct call_chain *chain = &access->chains.items[i];
        double share = cost_share(chain->samples, access->chained_samples);
        if (share < format->least_share)
            break;
        struct buffer *weight = page_draft(page);
        page_pad_to(page, indent);
        page_fit(page, STYLE_STRONG,
                 format->with_counts ? say_number(weight, chain->samples)
                                     : say_share(weight, share),
                 format->with_counts ? 11 : 5, ALIGN_RIGHT);
        page_put(page, STYLE_PLAIN, "  ");
        show_chain(page, format, access, chain);
    }
}

void show_no_chains(struct page *page)
{
    page_paragraph(page, STYLE_PLAIN, INDENT,
                   "No call chains were recorded here. 'auxc2c record -g' records them.");
}
