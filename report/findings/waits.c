#include "report/findings/waits.h"

#include <ctype.h>

#include "base/short_name.h"
#include "c2c/model/thresholds.h"
#include "report/findings/sections.h"
#include "report/findings/wording.h"

enum {
    INDENT = 2,
    PARTY_COLUMN = 12,
    USUAL_PARTIES = 3,
    USUAL_CALLERS = 2,
    CALLER_WIDTH = 40,
    LISTED_WAITS = 10,
};

static const struct {
    const char *title, *verb, *object, *waiters, *holders;
} kinds[] = {
    [WAIT_LOCK] = {"Lock wait", "waited", " for locks", "Waiters", "Holders"},
    [WAIT_SPIN] = {"Spinning", "spun", "", "Spinners", "Writers"},
};

static const char *say_seconds(struct buffer *out, double seconds)
{
    return say_duration(out, seconds < 1e10 ? (uint64_t)(seconds * 1e9) : UINT64_MAX);
}

const char *say_waits(struct buffer *out, const struct analysis *analysis)
{
    double share = 0;
    bool has_begun = false;
    for (enum wait_kind kind = 0; kind < COUNT_OF(kinds); kind++) {
        double seconds = 0;
        VEC_EACH (wait, &analysis->waits) {
            seconds += wait->kind == kind ? wait->seconds : 0;
            share += wait->kind == kind ? wait->share : 0;
        }
        if (seconds <= 0)
            continue;
        buffer_printf(out, "%s %s ", has_begun ? " and" : "Threads", kinds[kind].verb);
        say_seconds(out, seconds);
        buffer_puts(out, kinds[kind].object);
        has_begun = true;
    }
    if (has_begun) {
        buffer_puts(out, ", ");
        say_share(out, share);
        buffer_puts(out, " of their time.");
    }
    return buffer_text(out);
}

const char *say_unknown_waits(struct buffer *out, const struct analysis *analysis, bool is_brief)
{
    if (analysis->why_waits_unknown &&
        (analysis->waits_were_hidden ||
         (analysis->source && !(is_brief && analysis->findings.count))))
        buffer_puts(out, analysis->why_waits_unknown);
    return buffer_text(out);
}

const char *say_minor_waits(struct buffer *out, const struct analysis *analysis)
{
    double seconds = 0, share = 0;
    VEC_EACH (wait, &analysis->minor_waits) {
        seconds += wait->seconds;
        share += wait->share;
    }
    if (share >= DISPLAY_FLOOR) {
        buffer_puts(out, "--show-all lists ");
        say_count(out, analysis->minor_waits.count, "minor wait");
        buffer_puts(out, ", ");
        say_seconds(out, seconds);
        buffer_puts(out, " in all.");
    }
    return buffer_text(out);
}

const char *say_wait_title(struct buffer *out, const struct wait *wait)
{
    buffer_printf(out, "%s on %s", kinds[wait->kind].title, wait->name);
    return buffer_text(out);
}

const char *say_wait_cost(struct buffer *out, const struct wait *wait)
{
    say_seconds(out, wait->seconds);
    buffer_puts(out, ", ");
    say_share(out, wait->share);
    buffer_puts(out, " of thread time");
    return buffer_text(out);
}

void show_wait_heading(struct page *page, const struct wait *wait)
{
    char cost[64];
    snprintf(cost, sizeof cost, "%s", say_wait_cost(page_draft(page), wait));
    page_heading(page, STYLE_WARNING, say_wait_title(page_draft(page), wait), cost);
}

static const char *say_party(struct buffer *out, const struct wait_party *party, bool in_full)
{
    say_place(out, party->code, party->ip);
    for (size_t i = 0; i < party->callers.count && (in_full || i < USUAL_CALLERS); i++) {
        const char *caller = code_label(party->callers.items[i]);
        buffer_puts(out, " from ");
        name_shorten(out, caller ? caller : "unknown code", CALLER_WIDTH);
    }
    if (party->doing)
        buffer_printf(out, "; mostly %s", party->doing);
    return buffer_text(out);
}

static void start_party(struct page *page, const char *label, const struct wait_party *party)
{
    page_pad_to(page, INDENT);
    page_put(page, STYLE_STRONG, label);
    page_pad_to(page, PARTY_COLUMN);
    page_fit(page, STYLE_STRONG, say_share(page_draft(page), party->share), 5, ALIGN_RIGHT);
}

void put_party_row(struct page *page, const struct wait *wait, size_t index)
{
    const struct wait_party *party = wait_party_at(wait, index);
    start_party(page,
                index == 0 && wait->waiters.count ? kinds[wait->kind].waiters
                : index == wait->waiters.count    ? kinds[wait->kind].holders
                                                  : "",
                party);
    page_pad_to(page, page->column + 2);
    page_put(page, STYLE_NAME, say_party(page_draft(page), party, true));
}

static void show_parties(struct page *page, const char *label, party_span parties, bool in_full)
{
    size_t count = in_full || parties.count <= USUAL_PARTIES + 1 ? parties.count : USUAL_PARTIES;
    if (!count)
        show_labelled(page, STYLE_STRONG, label, "None was seen.");
    for (size_t i = 0; i < count; i++) {
        start_party(page, i ? "" : label, &parties.items[i]);
        page_paragraph(page, STYLE_NAME, page->column + 2,
                       say_party(page_draft(page), &parties.items[i], in_full));
    }
    if (count < parties.count) {
        page_pad_to(page, PARTY_COLUMN);
        page_printf(page, STYLE_FAINT, "and %zu more", parties.count - count);
        page_end_line(page);
    }
}

void show_wait_body(struct page *page, const struct view *view, const struct wait *wait,
                    bool in_full)
{
    struct buffer *text = page_draft(page);
    say_count(text, wait->thread_count, "thread");
    buffer_printf(text,
                  wait->kind == WAIT_LOCK ? " slept until another released this %s."
                                          : " kept reading this %s until another changed it.",
                  wait->what);
    page_paragraph(page, STYLE_PLAIN, INDENT, buffer_text(text));
    page_gap(page);
    show_parties(page, kinds[wait->kind].waiters, wait->waiters, in_full);
    show_parties(page, kinds[wait->kind].holders, wait->holders, in_full);
    page_gap(page);
    if (wait->data) {
        text = page_draft(page);
        say_object(text, wait->data, view_name_width(view));
        buffer_puts(text, ".");
        if (text->size)
            text->bytes[0] = (char)toupper((unsigned char)text->bytes[0]);
        show_labelled(page, STYLE_STRONG, "Data", buffer_text(text));
    }
    if (wait->evidence)
        show_labelled(page, STYLE_STRONG, "Evidence", wait->evidence);
    if (wait->advice)
        show_labelled(page, STYLE_GOOD, "Fix", wait->advice);
}

void put_wait_row(struct page *page, const struct wait *wait)
{
    page_fit(page, STYLE_PLAIN, say_seconds(page_draft(page), wait->seconds), 9, ALIGN_RIGHT);
    page_fit(page, STYLE_PLAIN, say_share(page_draft(page), wait->share), 7, ALIGN_RIGHT);
    page_pad_to(page, page->column + 2);
    page_put_name(page, STYLE_NAME, say_wait_title(page_draft(page), wait),
                  page_columns_left(page));
}

static void show_smaller_waits(struct page *page, wait_span waits)
{
    page_end_line(page);
    page_heading(page, STYLE_STRONG, say_count(page_draft(page), waits.count, "smaller wait"),
                 NULL);
    for (size_t i = 0; i < min_u64(waits.count, LISTED_WAITS); i++) {
        put_wait_row(page, &waits.items[i]);
        page_end_line(page);
    }
    page_paragraph(page, STYLE_FAINT, INDENT,
                   "--top N explains the first N waits, --show-all every one.");
}

void show_waits(struct page *page, const struct view *view, size_t most)
{
    wait_span waits = view->analysis->waits;
    size_t count = min_u64(waits.count, view->top ? view->top : view->show_all ? SIZE_MAX : most);
    for (size_t i = 0; i < count; i++) {
        page_end_line(page);
        show_wait_heading(page, &waits.items[i]);
        show_wait_body(page, view, &waits.items[i], view->show_all);
    }
    if (count < waits.count)
        show_smaller_waits(page, (wait_span){waits.items + count, waits.count - count});
}
