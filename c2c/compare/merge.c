#include "c2c/compare/merge.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "c2c/model/model.h"
#include "c2c/model/thresholds.h"

enum {
    ALL_RUNS = 0, /* in place of a name's hash */
};

struct finding_sum {
    uint64_t hash;
    struct digest_entry entry;
    double cost, removable, staying;
};

struct wait_sum {
    uint64_t hash;
    struct digest_wait wait;
};

struct host_of_name {
    uint64_t name, host;
};

void merger_init(struct merger *merger)
{
    *merger = (struct merger){
        .findings = TABLE_OF(struct finding_sum, uint64_t),
        .waits = TABLE_OF(struct wait_sum, uint64_t),
        .hosts = TABLE_OF(struct host_of_name, struct host_of_name),
    };
}

void merger_free(struct merger *merger)
{
    digest_free(&merger->sum);
    table_free(&merger->findings);
    table_free(&merger->waits);
    table_free(&merger->hosts);
    VEC_FREE(&merger->inputs);
}

static bool check_comparable(const struct merger *merger, const struct digest *more,
                             struct error *error)
{
    const struct digest *sum = &merger->sum;
    if (!more->source)
        return FAIL(error, ERROR_USAGE,
                    "%s has no memory samples, so it says nothing of contention; leave it out",
                    more->path);
    if (!merger->inputs.count)
        return true;
    if (strcmp(sum->source, more->source) != 0)
        return FAIL(error, ERROR_USAGE,
                    "%s was recorded with %s and %s with %s, and their shares measure different "
                    "things; merge the recordings of each --source apart",
                    merger->first_path, sum->source, more->path, more->source);
    if (text_compare(sum->share_basis, more->share_basis) != 0)
        return FAIL(
            error, ERROR_USAGE,
            "the shares of %s are of %s, and those of %s of %s; record both in the same way",
            merger->first_path, sum->share_basis ? sum->share_basis : "nothing known", more->path,
            more->share_basis ? more->share_basis : "nothing known");
    return sum->line_size == more->line_size ||
           FAIL(error, ERROR_USAGE,
                "%s has cache lines of %" PRIu32 " bytes and %s of %" PRIu32
                ", so different data shares them; make both reports with one --line-size",
                merger->first_path, sum->line_size, more->path, more->line_size);
}

/* Only a report that is itself merged has a spread of its own. */
static struct spread spread_in(const struct digest *digest, const struct spread *own, double share)
{
    return own->runs ? *own : (struct spread){1, 0, digest->path, digest->host, share};
}

/* Sets `is_worst` if `more` takes that place. False without memory. */
static bool add_spread(struct merger *merger, uint64_t name, struct spread *sum, struct spread more,
                       bool *is_worst)
{
    bool is_new_host = false;
    if (!more.hosts && more.worst_host &&
        !table_insert(&merger->hosts, &(struct host_of_name){name, hash_string(more.worst_host)},
                      &is_new_host))
        return false;
    *is_worst = !sum->runs || more.worst_share > sum->worst_share;
    more.runs = add_saturating(more.runs, sum->runs);
    more.hosts = add_saturating(more.hosts, add_saturating(sum->hosts, is_new_host));
    sum->runs = more.runs;
    sum->hosts = more.hosts;
    if (*is_worst)
        *sum = more;
    return !*is_worst || digest_keep_spread(&merger->sum, sum);
}

static bool add_finding(struct merger *merger, const struct digest *digest,
                        const struct digest_entry *more)
{
    uint64_t hash = hash_combine(hash_string(more->name), more->rank == RANK_UNDECIDED) | 1;
    struct finding_sum *sum = table_insert(&merger->findings, &hash, NULL);
    bool is_worst;
    if (!sum || !add_spread(merger, hash, &sum->entry.spread,
                            spread_in(digest, &more->spread, more->share), &is_worst))
        return false;
    /* The smallest cost keeps the verdict of a finding whose samples cost nothing. */
    double cost = more->share * digest->cost, told = fmax(cost, 1);
    enum verdict verdict = verdict_named(more->verdict);
    double mixed = verdict == VERDICT_MIXED ? told / 2 : 0;
    sum->cost += cost;
    sum->removable += verdict == VERDICT_FALSE_SHARING ? told : mixed;
    sum->staying += verdict == VERDICT_TRUE_SHARING ? told : mixed;
    sum->entry.ticks = add_saturating(sum->entry.ticks, more->ticks);
    sum->entry.rank = more->rank;
    if (more->advice && (is_worst || !sum->entry.advice) &&
        !(sum->entry.advice = arena_strdup(&merger->sum.arena, more->advice)))
        return false;
    return sum->entry.name || (sum->entry.name = arena_strdup(&merger->sum.arena, more->name));
}

static bool add_wait(struct merger *merger, const struct digest *digest,
                     const struct digest_wait *more)
{
    uint64_t hash = hash_combine(hash_string(more->name), 2 + more->kind) | 1;
    struct wait_sum *sum = table_insert(&merger->waits, &hash, NULL);
    if (!sum)
        return false;
    struct digest_wait before = sum->wait, *wait = &sum->wait;
    bool is_worst;
    if (!add_spread(merger, hash, &before.spread, spread_in(digest, &more->spread, more->share),
                    &is_worst))
        return false;
    if (is_worst) {
        *wait = *more;
        if (!digest_keep_wait(&merger->sum, wait))
            return false;
    }
    wait->spread = before.spread;
    wait->seconds = before.seconds + more->seconds;
    wait->ticks = add_saturating(before.ticks, more->ticks);
    return true;
}

/* What one run does not know is not known of their sum. */
static double sum_if_known(double sum, double more, double least)
{
    return sum >= least && more >= least ? sum + more : -1;
}

static void add_times(struct digest_time *sum, const struct digest_time *more)
{
    const double positive = 1e-12;
    sum->wall = sum_if_known(sum->wall, more->wall, positive);
    sum->cpu = sum_if_known(sum->cpu, more->cpu, positive);
    sum->kernel = sum_if_known(sum->kernel, more->kernel, 0);
    sum->blocked = sum_if_known(sum->blocked, more->blocked, 0);
    sum->spinning = sum_if_known(sum->spinning, more->spinning, 0);
    sum->sampled += more->sampled;
}

static bool start_sum(struct merger *merger, const struct digest *first)
{
    struct digest *sum = &merger->sum;
    sum->path = "the merged report";
    sum->source = first->source;
    sum->share_basis = first->share_basis;
    sum->line_size = first->line_size;
    sum->time = first->time;
    merger->first_path = first->path;
    return digest_keep_text(sum, &sum->source) && digest_keep_text(sum, &sum->share_basis) &&
           digest_keep_text(sum, &merger->first_path);
}

bool merger_add(struct merger *merger, const struct digest *digest, struct error *error)
{
    struct digest *sum = &merger->sum;
    if (!check_comparable(merger, digest, error))
        return false;
    if (merger->inputs.count)
        add_times(&sum->time, &digest->time);
    bool ok = merger->inputs.count || start_sum(merger, digest), is_worst;
    sum->cost += digest->cost;
    sum->ticks = add_saturating(sum->ticks, digest->ticks);
    merger->squared_costs +=
        digest->cost * digest->cost / (double)max_u64(digest->effective_ticks, 1);
    sum->effective_ticks =
        (uint64_t)fmin(sum->cost * sum->cost / fmax(merger->squared_costs, 1) + 0.5, 0x1p63);
    sum->waits_were_hidden |= digest->waits_were_hidden;
    sum->blind_runs =
        add_saturating(sum->blind_runs,
                       digest->spread.runs ? digest->blind_runs : digest->why_inconclusive != NULL);
    merger->thread_seconds += (digest->time.cpu > 0 ? digest->time.cpu : digest->time.sampled) +
                              fmax(digest->time.blocked, 0);
    if (digest->why_inconclusive && !merger->blind_path) {
        merger->blind_path = digest->path;
        merger->why_blind = digest->why_inconclusive;
        ok = ok && digest_keep_text(sum, &merger->blind_path) &&
             digest_keep_text(sum, &merger->why_blind);
    }
    struct blindness_of_input input = {digest->cost, digest->could_hide, digest->why_inconclusive};
    ok = ok && VEC_PUSH(&merger->inputs, input) &&
         add_spread(merger, ALL_RUNS, &sum->spread, spread_in(digest, &digest->spread, 0),
                    &is_worst);
    VEC_EACH (entry, &digest->findings)
        ok = ok && add_finding(merger, digest, entry);
    VEC_EACH (wait, &digest->waits)
        ok = ok && add_wait(merger, digest, wait);
    return ok || FAIL_MEMORY(error);
}

/*
 * A floor is a part of what two average runs cost. So two halves give the findings of the whole,
 * while what is small on each of many hosts adds up, and what is large on one does not drown.
 */
static double magnification(const struct digest *sum)
{
    return fmax(1, (double)sum->spread.runs / 2);
}

static int order_entries(const void *first, const void *second)
{
    const struct digest_entry *a = first, *b = second;
    int order = (a->share < b->share) - (a->share > b->share);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : compare_u64(a->rank, b->rank);
}

static int order_waits(const void *first, const void *second)
{
    const struct digest_wait *a = first, *b = second;
    int order = (a->seconds < b->seconds) - (a->seconds > b->seconds);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : compare_u64(a->kind, b->kind);
}

static bool list_findings(struct merger *merger)
{
    struct digest *sum = &merger->sum;
    for (size_t i = 0; i < merger->findings.count; i++) {
        const struct finding_sum *found = table_at(&merger->findings, i);
        struct digest_entry entry = found->entry;
        struct ruling ruling = {.cost = (uint64_t)fmin(found->cost, 0x1p63),
                                .removable_cost = found->removable,
                                .staying_cost = found->staying,
                                .notable_cost = NOTABLE_SHARE * sum->cost,
                                .conflicts = entry.ticks};
        entry.share = sum->cost > 0 ? fmin(1, found->cost / sum->cost) : 0;
        entry.verdict = verdict_name(ruling_verdict(&ruling));
        if (entry.rank != RANK_UNDECIDED)
            entry.rank = ruling_is_above_floor(&ruling, entry.share * magnification(sum))
                             ? RANK_LISTED
                             : RANK_BELOW_FLOOR;
        if (!VEC_PUSH(&sum->findings, entry))
            return false;
    }
    VEC_SORT(&sum->findings, order_entries);
    return true;
}

static bool list_waits(struct merger *merger)
{
    struct digest *sum = &merger->sum;
    for (size_t i = 0; i < merger->waits.count; i++) {
        struct digest_wait wait = ((const struct wait_sum *)table_at(&merger->waits, i))->wait;
        wait.share =
            wait.seconds < merger->thread_seconds ? wait.seconds / merger->thread_seconds : 1;
        /* Each run has its start, at which threads meet at locks. */
        wait.is_listed = wait.share * magnification(sum) >= NOTABLE_SHARE &&
                         wait.seconds >= LEAST_WAIT_SECONDS * (double)wait.spread.runs;
        if (!VEC_PUSH(&sum->waits, wait))
            return false;
    }
    VEC_SORT(&sum->waits, order_waits);
    return true;
}

/* A run that saw nothing may have sampled nothing, so it counts for at least an average one. */
static bool weigh_blindness(struct merger *merger)
{
    struct digest *sum = &merger->sum;
    double usual = fmax(1, sum->cost / (double)merger->inputs.count), hidden = 0, all = 0;
    VEC_EACH (input, &merger->inputs) {
        double weight = input->is_inconclusive ? fmax(input->cost, usual) : input->cost;
        hidden += weight * input->could_hide;
        all += weight;
    }
    sum->could_hide = all > 0 ? fmin(1, fmax(0, hidden / all)) : 1;
    double contended = 0;
    VEC_EACH (entry, &sum->findings)
        contended += entry->rank != RANK_UNDECIDED ? entry->share : 0;
    if (!sum->blind_runs || sum->could_hide <= fmax(USUAL_STAKE, contended))
        return true;
    sum->why_inconclusive =
        merger->blind_path
            ? arena_printf(&sum->arena, "In %s: %s", merger->blind_path, merger->why_blind)
            : "Too many of the runs could not have shown contention.";
    return sum->why_inconclusive;
}

bool merger_finish(struct merger *merger, struct error *error)
{
    return (list_findings(merger) && list_waits(merger) && weigh_blindness(merger)) ||
           FAIL_MEMORY(error);
}
