#include "report/profile/tables.h"

#include "report/findings/wording.h"

enum {
    SAMPLES_WIDTH = 11,
    LATENCY_WIDTH = 9,
    WIDEST_NAME = 90,
    LEAST_WIDTH_FOR_TWO = 60,
};

void put_percent(struct page *page, uint64_t cost, uint64_t whole)
{
    double percent = 100 * cost_share(cost, whole);
    if (!cost)
        page_pad_to(page, page->column + PERCENT_WIDTH);
    else if (percent < 0.05)
        page_printf(page, STYLE_FAINT, "%*s", PERCENT_WIDTH, "<0.1%");
    else
        page_printf(page, percent >= 5 ? STYLE_STRONG : STYLE_PLAIN, "%*.1f%%", PERCENT_WIDTH - 1,
                    percent);
}

const char *say_function(struct buffer *out, const struct function_name *name)
{
    buffer_puts(out, name->name);
    if (name->binary && !strstr(name->name, name->binary))
        buffer_printf(out, ", %s", name->binary);
    return buffer_text(out);
}

const char *say_profile(struct buffer *out, const struct profile *profile)
{
    const struct metric_scan *scan = &profile->scan;
    if (!scan->samples) {
        buffer_puts(out, scan->gaps ? "No profile: a trace is followed through the code that ran. "
                                      "--symfs DIR says where the binaries are."
                                    : "No profile: there are no samples.");
        return buffer_text(out);
    }
    buffer_printf(out, "Profile of %s: ", profile->metric.unit);
    say_count(out, scan->samples, "sample");
    if (scan->one_in > 1)
        buffer_printf(out, ", one part in %u", scan->one_in);
    buffer_puts(out, ", ");
    say_count(out, profile->functions.count, "function");
    if (scan->gaps) {
        buffer_puts(out, ", ");
        say_count(out, scan->gaps, "gap");
    }
    buffer_puts(out, profile->has_callers ? "." : ", no callers.");
    return buffer_text(out);
}

/* A name, and after it a second one if there is room. */
static void put_names(struct page *page, enum style style, const char *name, const char *second)
{
    page_put(page, STYLE_PLAIN, "  ");
    unsigned room = page_columns_left(page);
    if (page->width >= LEAST_WIDTH_FOR_TWO)
        room = (unsigned)min_u64(room * 2 / 3, WIDEST_NAME);
    page_fit(page, style, name, room, ALIGN_NAME);
    if (second && page_columns_left(page) > 3) {
        page_put(page, STYLE_PLAIN, "  ");
        page_put_name(page, STYLE_FAINT, second, page_columns_left(page) - 1);
    }
}

void show_function_titles(struct page *page, const struct profile *profile, bool by_total)
{
    page_fit(page, by_total ? STYLE_FAINT : STYLE_STRONG, "Own", PERCENT_WIDTH, ALIGN_RIGHT);
    if (profile->has_callers)
        page_fit(page, by_total ? STYLE_STRONG : STYLE_FAINT, "Total", PERCENT_WIDTH, ALIGN_RIGHT);
    page_fit(page, STYLE_FAINT, "Samples", SAMPLES_WIDTH, ALIGN_RIGHT);
    put_names(page, STYLE_FAINT, "Function", "Binary");
    page_end_line(page);
}

void put_function(struct page *page, const struct profile *profile,
                  const struct profile_function *function)
{
    put_percent(page, function->cost.own, profile->scan.cost);
    if (profile->has_callers)
        put_percent(page, function->cost.total, profile->scan.cost);
    page_fit(page, STYLE_PLAIN, say_number(page_draft(page), function->samples), SAMPLES_WIDTH,
             ALIGN_RIGHT);
    put_names(page, STYLE_NAME, function->name.name, function->name.binary);
}

void put_call(struct page *page, const struct profile *profile, const struct profile_call *call,
              const char *relation)
{
    put_percent(page, call->cost, profile->scan.cost);
    page_printf(page, STYLE_FAINT, "  %-6s", relation);
    put_names(page, STYLE_NAME, call->function->name.name, call->function->name.binary);
}

static void show_some_calls(struct page *page, const struct profile *profile, call_span calls,
                            bool are_callers, size_t rows)
{
    size_t shown = calls.count > rows && rows ? rows - 1 : min_u64(calls.count, rows);
    for (size_t i = 0; i < shown; i++) {
        put_call(page, profile, &calls.items[i], are_callers ? "from" : "calls");
        page_end_line(page);
    }
    if (shown < calls.count && rows) {
        page_pad_to(page, PERCENT_WIDTH);
        page_printf(page, STYLE_FAINT, "  and %zu more %s", calls.count - shown,
                    are_callers ? "callers" : "callees");
        page_end_line(page);
    }
}

void show_calls(struct page *page, const struct profile *profile,
                const struct profile_function *function, size_t rows)
{
    size_t for_callers =
        min_u64(function->callers.count, rows - min_u64(function->callees.count, rows / 2));
    page_heading(page, STYLE_NAME, say_function(page_draft(page), &function->name), NULL);
    show_some_calls(page, profile, function->callers, true, for_callers);
    show_some_calls(page, profile, function->callees, false, rows - for_callers);
    if (!function->callers.count && !function->callees.count)
        page_paragraph(page, STYLE_FAINT, 2,
                       "No caller or callee was sampled. 'auxc2c record -g' records more of them.");
}

const char *say_memory_profile(struct buffer *out, const struct memory_profile *profile)
{
    buffer_printf(out, "Memory, by %s: ", profile->metric.unit);
    say_count(out, profile->scan.samples, "sample");
    buffer_puts(out, ". Latency is in mean cycles.");
    return buffer_text(out);
}

void put_memory_titles(struct page *page, const char *subject, const char *second)
{
    page_printf(page, STYLE_FAINT, "%*s%*s%*s", PERCENT_WIDTH, "Cost", SAMPLES_WIDTH, "Samples",
                LATENCY_WIDTH, "Latency");
    put_names(page, STYLE_FAINT, subject, second);
}

static void put_memory_cost(struct page *page, const struct memory_cost *sum, uint64_t whole)
{
    put_percent(page, sum->cost, whole);
    page_fit(page, STYLE_PLAIN, say_number(page_draft(page), sum->samples), SAMPLES_WIDTH,
             ALIGN_RIGHT);
    if (sum->timed_samples)
        page_printf(page, STYLE_PLAIN, "%*.0f", LATENCY_WIDTH,
                    cost_share(sum->cycles, sum->timed_samples));
    else
        page_printf(page, STYLE_FAINT, "%*s", LATENCY_WIDTH, "-");
}

const char *served_label(enum served served)
{
    static const char *const labels[SERVED_COUNT] = {"L1",
                                                     "Fill buffer",
                                                     "L2",
                                                     "Last-level cache",
                                                     "Another core's cache",
                                                     "DRAM",
                                                     "A remote cache",
                                                     "A remote core's cache",
                                                     "Remote DRAM",
                                                     "Uncached or I/O",
                                                     "Missed, level not given",
                                                     "Level not given",
                                                     "Stores: L1 hit",
                                                     "Stores: L1 miss",
                                                     "Stores: level not given"};
    return labels[served];
}

void put_level(struct page *page, const struct memory_cost *levels, enum served served,
               uint64_t whole)
{
    bool is_snoop = served == SERVED_OTHER_CORE || served == SERVED_REMOTE_CORE;
    put_memory_cost(page, &levels[served], whole);
    put_names(page, is_snoop ? STYLE_BAD : STYLE_PLAIN, served_label(served), NULL);
}

void show_levels(struct page *page, const struct memory_cost *levels, uint64_t whole)
{
    for (enum served served = 0; served < SERVED_COUNT; served++) {
        if (levels[served].samples) {
            put_level(page, levels, served, whole);
            page_end_line(page);
        }
    }
}

void put_data(struct page *page, const struct memory_profile *profile,
              const struct memory_data *data, const struct memory_cost *part)
{
    put_memory_cost(page, part, profile->scan.cost);
    put_names(page, STYLE_NAME, data->name, data->function.name);
}
