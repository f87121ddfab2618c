/* The statistics of perf c2c, under the labels that its users know. */
#include "report/findings/sections.h"
#include "report/findings/wording.h"

#define OF(count) BIT(COUNT_##count)
#define LLC_HITS (OF(LOAD_LLC) | OF(HITM_LOCAL))
#define LLC_MISSES (OF(DRAM_LOCAL) | OF(DRAM_REMOTE) | OF(LOAD_REMOTE_CACHE) | OF(HITM_REMOTE))

struct statistic {
    const char *label;
    uint64_t counts;
    uint64_t whole; /* if not 0, it is shown as a percentage of these counts */
};

static const struct statistic trace_statistics[] = {
    {"Total records", OF(SAMPLES), 0},
    {"Locked Load/Store Operations", OF(LOCKED), 0},
    {"Load Operations", OF(LOADS), 0},
    {"Loads - uncacheable", OF(LOAD_UNCACHED), 0},
    {"Loads - IO", OF(LOAD_IO), 0},
    {"Loads - Miss", OF(LOAD_MISS), 0},
    {"Loads - no mapping", OF(LOAD_NO_ADDRESS), 0},
    {"Loads - no memory level", OF(LOAD_NO_LEVEL), 0},
    {"Load Fill Buffer Hit", OF(LOAD_FILL_BUFFER), 0},
    {"Load L1D hit", OF(LOAD_L1), 0},
    {"Load L2D hit", OF(LOAD_L2), 0},
    {"Load LLC hit", LLC_HITS, 0},
    {"Load Local HITM", OF(HITM_LOCAL), 0},
    {"Load Remote HITM", OF(HITM_REMOTE), 0},
    {"Load Remote HIT", OF(LOAD_REMOTE_CACHE), 0},
    {"Load Local DRAM", OF(DRAM_LOCAL), 0},
    {"Load Remote DRAM", OF(DRAM_REMOTE), 0},
    {"Load MESI State Exclusive", OF(DRAM_EXCLUSIVE), 0},
    {"Load MESI State Shared", OF(DRAM_SHARED), 0},
    {"Load LLC Misses", LLC_MISSES, 0},
    {"Load access blocked by data", OF(BLOCKED_DATA), 0},
    {"Load access blocked by address", OF(BLOCKED_ADDRESS), 0},
    {"Load HIT Local Peer", OF(PEER_LOCAL), 0},
    {"Load HIT Remote Peer", OF(PEER_REMOTE), 0},
    {"LLC Misses to Local DRAM", OF(DRAM_LOCAL), LLC_MISSES},
    {"LLC Misses to Remote DRAM", OF(DRAM_REMOTE), LLC_MISSES},
    {"LLC Misses to Remote cache (HIT)", OF(LOAD_REMOTE_CACHE), LLC_MISSES},
    {"LLC Misses to Remote cache (HITM)", OF(HITM_REMOTE), LLC_MISSES},
    {"Store Operations", OF(STORES), 0},
    {"Store - uncacheable", OF(STORE_UNCACHED), 0},
    {"Store - no mapping", OF(STORE_NO_ADDRESS), 0},
    {"Store L1D Hit", OF(STORE_L1_HIT), 0},
    {"Store L1D Miss", OF(STORE_L1_MISS), 0},
    {"Store No available memory level", OF(STORE_NO_LEVEL), 0},
    {"No Page Map Rejects", OF(UNMAPPED), 0},
    {"Unable to parse data source", OF(UNPARSED), 0},
    {0},
};

static const struct statistic shared_statistics[] = {
    {"Load HITs on shared lines", OF(LOADS), 0},
    {"Fill Buffer Hits on shared lines", OF(LOAD_FILL_BUFFER), 0},
    {"L1D hits on shared lines", OF(LOAD_L1), 0},
    {"L2D hits on shared lines", OF(LOAD_L2), 0},
    {"LLC hits on shared lines", LLC_HITS, 0},
    {"Load hits on peer cache or nodes", COUNTS_PEER, 0},
    {"Locked Access on shared lines", OF(LOCKED), 0},
    {"Blocked Access on shared lines", OF(BLOCKED_DATA) | OF(BLOCKED_ADDRESS), 0},
    {"Store HITs on shared lines", OF(STORES), 0},
    {"Store L1D hits on shared lines", OF(STORE_L1_HIT), 0},
    {"Store No available memory level", OF(STORE_NO_LEVEL), 0},
    {"Total Merged records", COUNTS_HITM | OF(STORES), 0},
    {0},
};

enum {
    LABEL_WIDTH = 34,
    VALUE_WIDTH = 10,
};

static void show_value(struct page *page, const char *label, const char *value)
{
    page_printf(page, STYLE_PLAIN, "  %-*s", LABEL_WIDTH, label);
    page_put(page, STYLE_FAINT, ": ");
    unsigned width = page_measure(page, value);
    page_pad_to(page, page->column + (width < VALUE_WIDTH ? VALUE_WIDTH - width : 0));
    page_paragraph(page, *value == '0' ? STYLE_FAINT : STYLE_PLAIN, LABEL_WIDTH + 4, value);
}

static void show_number(struct page *page, const char *label, uint64_t number)
{
    buffer_printf(page_draft(page), "%llu", (unsigned long long)number);
    show_value(page, label, buffer_text(&page->draft));
}

static void show_counts(struct page *page, const struct statistic *list,
                        const struct counts *counts, bool with_zeros)
{
    for (; list->label; list++) {
        uint64_t value = counts_sum(counts, list->counts);
        if (!value && !with_zeros)
            continue;
        if (!list->whole) {
            show_number(page, list->label, value);
            continue;
        }
        buffer_printf(page_draft(page), "%.1f%%",
                      100.0 * (double)value / (double)max_u64(counts_sum(counts, list->whole), 1));
        show_value(page, list->label, buffer_text(&page->draft));
    }
}

static void show_details(struct page *page, const struct view *view)
{
    static const char *const displays[] = {NULL, "Total HITMs", "Local HITMs", "Remote HITMs",
                                           "Peer Snoop"};
    static const char *const keys[] = {"pid", "tid", "iaddr", "dso"};
    const struct analysis *analysis = view->analysis;
    page_heading(page, STYLE_STRONG, "c2c details", NULL);
    VEC_EACH (event, &analysis->events)
        show_value(page, event == analysis->events.items ? "Events" : "", *event);
    show_number(page, "Cacheline size", analysis->line_size);
    show_value(page, "Cachelines sort on",
               counts_sum(&analysis->totals, view_metric(view)) ? displays[view_display(view)]
                                                                : "Cost");
    buffer_puts(page_draft(page), "offset");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (analysis->coalesce & BIT(i))
            buffer_printf(&page->draft, ",%s", keys[i]);
    show_value(page, "Cacheline data grouping", buffer_text(&page->draft));
    show_value(page, "Cost is a share of", basis_label(analysis));
}

void show_statistics(struct page *page, const struct view *view, bool with_zeros)
{
    const struct analysis *analysis = view->analysis;
    page_heading(page, STYLE_STRONG, "Trace Event Information", NULL);
    show_counts(page, trace_statistics, &analysis->totals, with_zeros);
    show_number(page, "Lost samples and trace gaps", analysis->lost);
    show_number(page, "Decode errors", analysis->decode_errors);
    if (analysis->unresolved_share >= 0)
        show_value(page, "Samples that gave no address",
                   say_share(page_draft(page), analysis->unresolved_share));
    show_number(page, "Contended cache lines", analysis->lines.count);
    page_end_line(page);
    if (with_zeros || analysis->snooped_lines) {
        page_heading(page, STYLE_STRONG, "Global Shared Cache Line Event Information", NULL);
        show_number(page, "Total Shared Cache Lines", analysis->snooped_lines);
        show_counts(page, shared_statistics, &analysis->snooped_totals, with_zeros);
        page_end_line(page);
    }
    show_details(page, view);
}
