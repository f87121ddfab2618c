#include "report/findings/overview.h"

#include <string.h>

#include "base/short_name.h"
#include "c2c/model/account.h"
#include "c2c/model/thresholds.h"
#include "report/findings/waits.h"
#include "report/findings/wording.h"

enum {
    NAMED_BELOW_FLOOR = 3,
    NAME_COLUMNS = 32,
};

static bool is_clean(const struct analysis *analysis)
{
    return !analysis->findings.count && analysis->share_below_floor < NOTABLE_SHARE;
}

enum style headline_style(const struct analysis *analysis)
{
    if (!is_clean(analysis) || analysis->waits.count)
        return STYLE_STRONG;
    return analysis->why_inconclusive || analysis->waits_were_hidden ? STYLE_WARNING : STYLE_GOOD;
}

static void say_findings(struct buffer *out, const struct analysis *analysis)
{
    size_t counts[VERDICT_UNCLEAR + 1] = {0}, all = analysis->findings.count;
    double share = 0;
    VEC_EACH (finding, &analysis->findings) {
        counts[finding->verdict]++;
        share += finding->share;
    }
    if (!all) {
        VEC_EACH (gist, &analysis->below_floor)
            counts[gist->verdict]++;
        all = analysis->below_floor.count;
        share = analysis->share_below_floor;
    }
    say_count(out, all, analysis->findings.count ? "finding" : "small finding");
    buffer_puts(out, ", ");
    say_cost(out, analysis, share);
    const char *separator = ": ";
    for (enum verdict verdict = 0; verdict <= VERDICT_UNCLEAR; verdict++) {
        if (!counts[verdict])
            continue;
        buffer_puts(out, separator);
        if (counts[verdict] < all) {
            say_number(out, counts[verdict]);
            buffer_puts(out, " ");
        }
        /* "2 false sharing, 1 true" fits a line. */
        const char *label = verdict_label(verdict);
        buffer_append(out, label, *separator == ':' ? strlen(label) : strcspn(label, " "));
        separator = ", ";
    }
    buffer_puts(out, ".");
}

const char *say_headline(struct buffer *out, const struct analysis *analysis)
{
    if (analysis->waits_lead) {
        say_waits(out, analysis);
        if (!is_clean(analysis)) {
            buffer_puts(out, " ");
            say_findings(out, analysis);
        }
    } else if (!is_clean(analysis)) {
        say_findings(out, analysis);
        buffer_puts(out, analysis->waits.count ? " " : "");
        say_waits(out, analysis);
    } else {
        buffer_puts(out, !analysis->source ? "This recording has no memory samples."
                         : analysis->why_inconclusive
                             ? "Inconclusive: this recording could not have shown contention."
                         : analysis->waits_were_hidden
                             ? "No cache line was fought over, but lock waits could not be seen."
                             : "No contention found.");
    }
    return buffer_text(out);
}

const char *say_account(struct buffer *out, const struct analysis *analysis)
{
    const struct account *account = &analysis->account;
    if (!analysis->source)
        return buffer_text(out);
    double unseen = 0;
    for (size_t cause = 0; cause < BLIND_CAUSES; cause++)
        unseen += account->blind_spots[cause].share;
    buffer_puts(out, "Of ");
    if (account->cpu > 0 && analysis->share_basis == SHARE_OF_CPU_TIME) {
        say_duration(out, (uint64_t)(account->cpu * 1e9));
        buffer_puts(out, " of CPU time, ");
    } else {
        buffer_puts(out, "all that ran, ");
    }
    say_share(out, account->contended);
    buffer_puts(out, " was contended, ");
    say_share(out, account->harmless);
    buffer_puts(out, " harmless and ");
    say_share(out, unseen);
    buffer_puts(out, " unseen.");
    return buffer_text(out);
}

const char *say_blind_spot(struct buffer *out, const struct analysis *analysis,
                           enum blind_cause cause, double least)
{
    const struct blind_spot *spot = &analysis->account.blind_spots[cause];
    if (spot->share >= least &&
        !(analysis->why_inconclusive && spot == account_blindest(&analysis->account))) {
        say_share(out, spot->share);
        buffer_printf(out, " was not seen. %s %s", spot->cause, spot->remedy);
    }
    return buffer_text(out);
}

const char *say_below_floor(struct buffer *out, const struct analysis *analysis)
{
    size_t count = analysis->below_floor.count;
    if (!count)
        return buffer_text(out);
    buffer_puts(out, "--show-all lists ");
    say_count(out, count, "minor finding");
    buffer_puts(out, ", ");
    say_cost(out, analysis, analysis->share_below_floor);
    for (size_t i = 0; !analysis->findings.count && i < min_u64(count, NAMED_BELOW_FLOOR); i++) {
        buffer_puts(out, i ? ", " : ": ");
        name_shorten(out, analysis->below_floor.items[i].name, NAME_COLUMNS);
    }
    buffer_puts(out, !analysis->findings.count && count > NAMED_BELOW_FLOOR ? " and more." : ".");
    return buffer_text(out);
}

const char *say_outcome(struct buffer *out, const struct analysis *analysis)
{
    if (!analysis->source)
        buffer_puts(out, "It does not say which data was used, so it cannot show contention. Make "
                         "one that can with 'auxc2c record -- PROGRAM', which works on any Linux "
                         "machine, or with 'perf c2c record'.");
    else if (analysis->why_inconclusive)
        buffer_puts(out, analysis->why_inconclusive);
    else if (is_clean(analysis) && !analysis->waits.count)
        buffer_puts(
            out, analysis->is_measured
                     ? "In the time that was seen, no cache line was fought over enough to matter."
                     : "In the time that was seen, no cache line was fought over enough to matter. "
                       "Without snoops, that cannot be told of lines that were sampled only once.");
    return buffer_text(out);
}
