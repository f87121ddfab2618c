#include "c2c/compare/digest.h"

#include <math.h>

#include "base/text.h"
#include "c2c/model/account.h"

/* As a saved report has it, so that both give the same names. */
bool digest_keep_text(struct digest *digest, const char **text)
{
    if (!*text)
        return true;
    struct buffer shown = {0};
    text_append_printable(&shown, *text, false);
    *text = shown.failed ? NULL : arena_strdup(&digest->arena, buffer_text(&shown));
    buffer_free(&shown);
    return *text;
}

bool digest_keep_spread(struct digest *digest, struct spread *spread)
{
    return digest_keep_text(digest, &spread->worst_path) &&
           digest_keep_text(digest, &spread->worst_host);
}

bool digest_add(struct digest *digest, struct digest_entry entry, struct error *error)
{
    return (digest_keep_text(digest, &entry.name) && digest_keep_text(digest, &entry.verdict) &&
            digest_keep_text(digest, &entry.advice) && digest_keep_spread(digest, &entry.spread) &&
            VEC_PUSH(&digest->findings, entry)) ||
           FAIL_MEMORY(error);
}

bool digest_keep_wait(struct digest *digest, struct digest_wait *wait)
{
    bool ok = digest_keep_text(digest, &wait->name) && digest_keep_spread(digest, &wait->spread);
    for (size_t i = 0; ok && i < KEPT_PARTIES; i++)
        ok = digest_keep_text(digest, &wait->waiters[i]) &&
             digest_keep_text(digest, &wait->holders[i]);
    return ok;
}

bool digest_add_wait(struct digest *digest, struct digest_wait wait, struct error *error)
{
    return digest->waits.count == MOST_COMPARED_WAITS ||
           (digest_keep_wait(digest, &wait) && VEC_PUSH(&digest->waits, wait)) ||
           FAIL_MEMORY(error);
}

static void name_parties(party_span parties, const char **names)
{
    for (size_t i = 0; i < min_u64(parties.count, KEPT_PARTIES); i++)
        names[i] = party_name(&parties.items[i]);
}

static bool add_waits(struct digest *digest, wait_span waits, bool are_listed, struct error *error)
{
    VEC_EACH (wait, &waits) {
        struct digest_wait entry = {wait->name,  wait->kind,  wait->seconds,
                                    wait->share, wait->ticks, .is_listed = are_listed};
        name_parties(wait->waiters, entry.waiters);
        name_parties(wait->holders, entry.holders);
        if (!digest_add_wait(digest, entry, error))
            return false;
    }
    return true;
}

static struct digest_entry entry_of(struct gist gist, enum digest_rank rank, const char *advice)
{
    return (struct digest_entry){
        gist.name, verdict_name(gist.verdict), gist.share, rank, gist.ticks, .advice = advice};
}

bool digest_of_analysis(const struct analysis *analysis, struct digest *digest, struct error *error)
{
    digest->path = analysis->path;
    digest->source = analysis->source;
    digest->why_inconclusive = analysis->why_inconclusive;
    digest->ticks = analysis->ticks;
    digest->effective_ticks = analysis->effective_ticks;
    digest->time = (struct digest_time){
        analysis->account.wall,
        analysis->account.cpu,
        analysis->account.kernel,
        analysis->account.blocked,
        analysis->account.spinning,
        analysis->share_basis == SHARE_OF_CPU_TIME ? (double)analysis->total_cost / 1e9 : 0};
    digest->could_hide = account_blindest(&analysis->account)->could_hold;
    digest->host = analysis->host;
    digest->share_basis = share_basis_name(analysis->share_basis);
    digest->line_size = analysis->line_size;
    digest->cost = (double)analysis->total_cost;
    bool ok =
        (digest_keep_text(digest, &digest->path) && digest_keep_text(digest, &digest->source) &&
         digest_keep_text(digest, &digest->host) &&
         digest_keep_text(digest, &digest->why_inconclusive)) ||
        FAIL_MEMORY(error);
    VEC_EACH (finding, &analysis->findings)
        ok = ok && digest_add(digest,
                              entry_of(finding_gist(finding), RANK_LISTED, finding->advice.summary),
                              error);
    VEC_EACH (gist, &analysis->below_floor)
        ok = ok && digest_add(digest, entry_of(*gist, RANK_BELOW_FLOOR, NULL), error);
    VEC_EACH (gist, &analysis->undecided)
        ok = ok && digest_add(digest, entry_of(*gist, RANK_UNDECIDED, NULL), error);
    digest->waits_were_hidden = analysis->waits_were_hidden;
    return ok && add_waits(digest, analysis->waits, true, error) &&
           add_waits(digest, analysis->minor_waits, false, error);
}

void digest_free(struct digest *digest)
{
    VEC_FREE(&digest->findings);
    VEC_FREE(&digest->waits);
    arena_free(&digest->arena);
}

void digest_average(struct digest *digest)
{
    double runs = (double)max_u64(digest->spread.runs, 1);
    struct digest_time *time = &digest->time;
    *time = (struct digest_time){time->wall / runs,    time->cpu / runs,      time->kernel / runs,
                                 time->blocked / runs, time->spinning / runs, time->sampled / runs};
    VEC_EACH (wait, &digest->waits)
        wait->seconds /= runs;
}

double digest_seconds(const struct digest *digest, const struct digest_entry *entry)
{
    return digest->time.sampled > 0 ? (entry ? entry->share : 0) * digest->time.sampled : -1;
}

struct digest_sum digest_sum_of(const struct digest *digest, enum digest_rank rank)
{
    struct digest_sum sum = {0};
    VEC_EACH (entry, &digest->findings)
        if (entry->rank == rank)
            sum = (struct digest_sum){sum.count + 1, fmin(1, sum.share + entry->share)};
    return sum;
}
