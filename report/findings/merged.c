#include "report/findings/merged.h"

#include <ctype.h>

#include "base/short_name.h"
#include "base/text.h"
#include "c2c/model/thresholds.h"
#include "report/findings/wording.h"

enum {
    LABEL_INDENT = 2,
    TEXT_INDENT = 12,
    NAME_COLUMNS = 48,
};

static void say_part(struct buffer *out, const struct digest *merged, double share)
{
    say_share(out, share);
    buffer_printf(out, " of %s", share_basis_label(share_basis_named(merged->share_basis)));
}

static void say_hosts(struct buffer *out, const struct spread *spread)
{
    if (!spread->hosts)
        return;
    buffer_puts(out, " on ");
    say_count(out, spread->hosts, "host");
}

static void show_row(struct page *page, const char *label, const char *text)
{
    page_pad_to(page, LABEL_INDENT);
    page_put(page, STYLE_FAINT, label);
    page_pad_to(page, TEXT_INDENT);
    page_paragraph(page, STYLE_PLAIN, TEXT_INDENT, text);
}

static void show_spread(struct page *page, const struct digest *merged, const struct spread *spread,
                        double seconds)
{
    struct buffer *text = page_draft(page);
    buffer_puts(text, "In ");
    say_number(text, spread->runs);
    buffer_puts(text, " of ");
    say_count(text, merged->spread.runs, "run");
    say_hosts(text, spread);
    if (seconds >= 0) {
        buffer_puts(text, ", for ");
        say_duration(text, (uint64_t)(seconds < 1e10 ? seconds * 1e9 : 1e19));
        buffer_puts(text, " in all");
    }
    buffer_puts(text, ".");
    show_row(page, "Found", buffer_text(text));
    text = page_draft(page);
    say_share(text, spread->worst_share);
    buffer_printf(text, " in %s", spread->worst_path ? spread->worst_path : "one run");
    if (spread->worst_host)
        buffer_printf(text, ", on %s", spread->worst_host);
    show_row(page, "Worst", buffer_text(text));
}

static void show_heading(struct page *page, enum style style, size_t number, const char *what,
                         const char *name, const struct buffer *note)
{
    struct buffer title = {0};
    buffer_printf(&title, "%zu. %c%s ", number, toupper((uint8_t)*what), what + 1);
    name_shorten(&title, name, NAME_COLUMNS);
    page_end_line(page);
    page_heading(page, style, buffer_text(&title), buffer_text(note));
    page->text.failed |= title.failed || note->failed;
    buffer_free(&title);
}

static void show_findings(struct page *page, const struct digest *merged, size_t top)
{
    size_t number = 0;
    VEC_EACH (entry, &merged->findings) {
        if (entry->rank != RANK_LISTED || ++number > top)
            continue;
        struct buffer note = {0}, what = {0};
        enum verdict verdict = verdict_named(entry->verdict);
        say_part(&note, merged, entry->share);
        buffer_printf(&what, "%s in", verdict_label(verdict));
        if (!(page->text.failed |= what.failed))
            show_heading(page, verdict_style(verdict), number, what.bytes, entry->name, &note);
        show_spread(page, merged, &entry->spread, digest_seconds(merged, entry));
        show_row(page, "Fix",
                 entry->advice ? entry->advice
                               : "It is too small to be listed in any one run. For advice, give "
                                 "the worst one's recording to 'auxc2c report --show-all'.");
        buffer_free(&note);
        buffer_free(&what);
    }
}

static void show_names(struct page *page, const char *label, const char *const *names)
{
    struct buffer *text = page_draft(page);
    for (size_t i = 0; i < KEPT_PARTIES && names[i]; i++)
        buffer_printf(text, "%s%s", i ? ", " : "", names[i]);
    if (names[0])
        show_row(page, label, buffer_text(text));
}

static void show_waits(struct page *page, const struct digest *merged, size_t top)
{
    size_t number = 0;
    VEC_EACH (wait, &merged->waits) {
        if (!wait->is_listed || ++number > top)
            continue;
        struct buffer note = {0};
        bool spins = wait->kind == WAIT_SPIN;
        say_share(&note, wait->share);
        buffer_puts(&note, " of the threads' time");
        show_heading(page, STYLE_WARNING, number, spins ? "spinning on" : "waiting for", wait->name,
                     &note);
        show_spread(page, merged, &wait->spread, wait->seconds);
        show_names(page, "Waiters", wait->waiters);
        show_names(page, spins ? "Writers" : "Holders", wait->holders);
        buffer_free(&note);
    }
}

static void say_outcome(struct buffer *out, const struct digest *merged, size_t top)
{
    struct digest_sum listed = digest_sum_of(merged, RANK_LISTED);
    struct digest_sum minor = digest_sum_of(merged, RANK_BELOW_FLOOR);
    size_t waits = 0;
    VEC_EACH (wait, &merged->waits)
        waits += wait->is_listed;
    say_count(out, merged->spread.runs, "run");
    say_hosts(out, &merged->spread);
    buffer_puts(out, ": ");
    if (!listed.count && !waits && minor.share < NOTABLE_SHARE) {
        buffer_puts(out, merged->why_inconclusive ? "inconclusive" : "no contention found");
    } else {
        say_count(out, listed.count, "finding");
        buffer_puts(out, ", ");
        say_part(out, merged, listed.share);
    }
    if (waits) {
        buffer_puts(out, "; ");
        say_count(out, waits, "wait");
    }
    buffer_puts(out, listed.count > top || waits > top ? "; --top shows more." : ".");
    if (minor.count) {
        buffer_puts(out, " --json also has ");
        say_count(out, minor.count, "minor finding");
        buffer_puts(out, ", ");
        say_part(out, merged, minor.share);
        buffer_puts(out, ".");
    }
    if (merged->blind_runs) {
        buffer_puts(out, " ");
        say_count(out, merged->blind_runs, "run");
        buffer_printf(out, " could not have shown contention. %s",
                      merged->why_inconclusive ? merged->why_inconclusive : "");
    }
    if (merged->waits_were_hidden)
        buffer_puts(out, " Not all lock waits could be seen.");
}

bool merged_text(FILE *out, const struct digest *merged, size_t top,
                 const struct text_format *format, struct error *error)
{
    struct page page = {.width = format->width, .ascii = format->ascii};
    struct buffer *outcome = page_draft(&page);
    say_outcome(outcome, merged, top);
    page_paragraph(&page, STYLE_STRONG, 0, buffer_text(outcome));
    show_findings(&page, merged, top);
    show_waits(&page, merged, top);
    bool ok = !page_failed(&page) || FAIL_MEMORY(error);
    page_flush(&page, out, format->colour);
    page_free(&page);
    return ok;
}
