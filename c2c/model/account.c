#include "c2c/model/account.h"

#include <math.h>

#include "c2c/model/thresholds.h"

static double ratio(double part, double whole)
{
    return whole > 0 ? fmin(fmax(part, 0) / whole, 1) : 0;
}

/* `harmless` holds what is not accounted for yet. */
static void hide(struct account *account, enum blind_cause cause, double share, double could_hold)
{
    share = fmin(share, account->harmless);
    account->harmless -= share;
    account->blind_spots[cause].share += share;
    account->blind_spots[cause].could_hold += could_hold;
}

static void hide_whole(struct account *account, enum blind_cause cause, double share)
{
    hide(account, cause, share, share);
}

/* Nobody knows how long a gap in a trace is, so it counts as much as a buffer that was kept. */
static double part_lost(const struct analysis_setup *setup, const struct survey *survey,
                        const struct cpu_usage *usage)
{
    double samples = (double)usage->lost_samples, gaps = (double)survey->scan.lost;
    *(setup->source->sampling.trigger == TRIGGER_TRACE ? &gaps : &samples) +=
        (double)survey->scan.decode_errors;
    double buffers = (double)max_u64(setup->recording->file->aux_buffers.count, 1);
    double kept =
        (double)max_u64(survey->ticks, setup->recording->file->record_counts[RECORD_SAMPLE]);
    return 1 - (1 - ratio(samples, samples + kept)) * (1 - ratio(gaps, gaps + buffers));
}

/* With two rates a lost tick may have had either period, so the time that is missing decides. */
static double part_lost_at_two_rates(const struct sampling *sampling, const struct survey *survey,
                                     const struct cpu_usage *usage, double sampled_ns)
{
    double count = (double)usage->lost_samples, seen = (double)survey->cost;
    double missing = sampled_ns > 0 ? sampled_ns - seen : INFINITY;
    double lost = fmax(count * (double)sampling->tick_ns,
                       fmin(missing, count * (double)sampling->slow_tick_ns));
    return ratio(lost, lost + seen);
}

/* The time that left no sample. */
static void hide_unsampled(const struct analysis_setup *setup, const struct survey *survey,
                           const struct cpu_usage *usage, struct account *account)
{
    bool is_whole = usage->is_known && filter_is_empty(&setup->filter);
    double all = is_whole ? (double)usage->user_ns + (double)usage->kernel_ns : 0;
    double lost = part_lost(setup, survey, usage);
    double cut = ratio((double)usage->unrecorded_ns, all);
    double kernel = usage->samples_kernel ? 0 : ratio((double)usage->kernel_ns, all) * (1 - cut);
    if (survey->coverage.slow_ticks && usage->lost_samples && filter_is_empty(&setup->filter))
        lost = part_lost_at_two_rates(&setup->source->sampling, survey, usage,
                                      all * (1 - cut - (survey->coverage.in_kernel ? 0 : kernel)));
    double ticked =
        setup->source->sampling.tick_ns && lost < 1 ? (double)survey->cost / (1 - lost) : 0;
    double ticked_there = ticked * ratio((double)survey->coverage.in_kernel, (double)survey->cost);
    hide(account, BLIND_CUT, cut, usage->is_cut_short ? 1 : cut);
    hide(account, BLIND_KERNEL, fmax(kernel - ratio(ticked_there, all), 0), 0);
    if (usage->ticks_only_there && setup->source->sampling.tick_ns)
        hide_whole(account, BLIND_USER, ratio((double)usage->user_ns, all) * (1 - cut));
    if (setup->source->sampling.tick_ns && all > 0 && lost < 1)
        hide_whole(account, BLIND_UNTICKED, fmax(0, account->harmless - ticked / all));
    hide_whole(account, BLIND_LOST, account->harmless * lost);
}

/* The largest of the kernel's blind spots answers for them all. */
static void weigh_kernel(struct account *account)
{
    struct blind_spot *spots = account->blind_spots, *largest = &spots[BLIND_KERNEL];
    double share = 0;
    for (size_t cause = BLIND_KERNEL; cause <= BLIND_KERNEL_HELD_UP; cause++) {
        share += spots[cause].share;
        largest = spots[cause].share > largest->share ? &spots[cause] : largest;
    }
    largest->could_hold = share > MOSTLY ? share : 0;
}

/* The samples that could not be followed to a line. */
static void hide_unresolved(const struct survey *survey, const struct sampling *sampling,
                            struct account *account)
{
    const struct coverage *ticks = &survey->coverage;
    double seen = account->harmless, each = seen / fmax((double)survey->cost, 1);
    double samples = (double)survey->totals.of[COUNT_SAMPLES];
    hide(account, BLIND_KERNEL_CODE, each * (double)ticks->without_kernel_code, 0);
    hide(account, BLIND_KERNEL_HELD_UP, each * (double)ticks->held_up, 0);
    hide_whole(account, BLIND_CODE, each * (double)ticks->without_code);
    /* Threads wait at a few instructions, so ticks that are scattered over many hide nothing. */
    hide(account, BLIND_ADDRESS, each * (double)ticks->without_address,
         each * (double)ticks->at_one_place);
    double attempts = (double)survey->scan.resolved + (double)survey->scan.unresolved;
    if (sampling->trigger == TRIGGER_TRACE)
        hide_whole(account, BLIND_TRACED_ADDRESS,
                   seen * ratio((double)survey->scan.unresolved, attempts));
    hide_whole(account, BLIND_SAMPLED_ADDRESS, seen * ratio((double)survey->unplaced, samples));
    /* The threads of one process meet on a line even if nothing is known of its memory. */
    if (survey->has_several_processes)
        hide_whole(account, BLIND_MAPPING,
                   account->harmless * ratio((double)survey->unmapped_cost, (double)survey->cost));
    weigh_kernel(account);
}

/* What rules out every finding, however many samples there are; else BLIND_CAUSES. */
static enum blind_cause total_blindness(const struct analysis_setup *setup,
                                        const struct survey *survey)
{
    const uint64_t *count = survey->totals.of;
    const struct sampling *sampling = &setup->source->sampling;
    const struct perf_file *file = setup->recording->file;
    const char *allowed = perf_file_recorder_value(file, "cpus");
    if (!survey->ticks)
        return !filter_is_empty(&setup->filter) ? BLIND_FILTERED
               : setup->source->letters         ? BLIND_TRACE
                                                : BLIND_FEW;
    /* A thread that only starts another takes a tick or two, on whichever CPU. */
    bool others_ran = survey->off_busiest_thread >= (sampling->tick_ns ? SAMPLES_OF_A_RIVAL : 1);
    if ((allowed && strcmp(allowed, "1") == 0 && survey->cpu_count < 2) ||
        (survey->cpu_count == 1 && (others_ran || file->features.cpus_online == 1)))
        return BLIND_ONE_CPU;
    if (sampling->omits_llc_hits)
        return BLIND_NEAR_CORES;
    if (SAMPLES_TO_SHOW > USUAL_STAKE * (double)survey_effective_ticks(survey) ||
        (sampling->local_snoops == SNOOP_EXACT && count[COUNT_LOADS]))
        return BLIND_CAUSES;
    /* Without snoops, contention shows only when both of its sides are sampled. */
    uint64_t elsewhere = min_u64(survey->off_busiest_thread,
                                 survey->cpu_count ? survey->off_busiest_cpu : UINT64_MAX);
    if (elsewhere < SAMPLES_OF_A_RIVAL)
        return BLIND_ONE_THREAD;
    bool lacks_writes = !sampling->tick_ns && !count[COUNT_STORES] && !count[COUNT_LOCKED];
    return !lacks_writes ? BLIND_CAUSES : count[COUNT_LOADS] ? BLIND_STORES : BLIND_TRACE;
}

void account_for_time(const struct analysis_setup *setup, const struct survey *survey,
                      const struct cpu_usage *usage, const struct judged *judged,
                      struct account *account)
{
    bool is_known = usage->is_known;
    *account = (struct account){
        .wall = usage->wall_ns ? (double)usage->wall_ns / 1e9 : -1,
        .cpu = is_known ? ((double)usage->user_ns + (double)usage->kernel_ns) / 1e9 : -1,
        .kernel = is_known ? (double)usage->kernel_ns / 1e9 : -1,
        .blocked = -1,
        .spinning = -1,
        .harmless = 1,
    };
    if (!setup->source) {
        hide_whole(account, BLIND_SOURCE, 1);
        return;
    }
    hide_unsampled(setup, survey, usage, account);
    double each = account->harmless / fmax((double)survey->cost, 1);
    account->contended = fmin(account->harmless, each * (double)judged->contended);
    hide_unresolved(survey, &setup->source->sampling, account);
    if (setup->source->sampling.trigger == TRIGGER_TRACE) {
        each = account->harmless / fmax((double)survey->cost, 1);
        account->contended = each * (double)judged->contended;
    }
    account->contended = fmin(account->contended, account->harmless);
    account->harmless -= account->contended;

    double others = (double)max_u64(survey->shared.probe_one_in, 1) - 1;
    double unfollowed = each * (double)survey->unfollowed_cost;
    hide(account, BLIND_DROPPED, unfollowed + each * others * (double)judged->probes,
         fmin(1, unfollowed + each * others * (double)judged->contended_probes));
    hide(account, BLIND_UNDECIDED, each * (double)judged->undecided,
         each * (double)judged->most_undecided);

    /* Threads that had to take turns at the CPUs might have fought as they did side by side. */
    const struct coverage *ticks = &survey->coverage;
    double least = ratio(SAMPLES_TO_SHOW, fmax((double)survey_effective_ticks(survey), 1));
    double alone = account->harmless * ticks->alternating;
    hide(account, BLIND_ALONE, alone,
         alone * ratio(account->contended + least, fmax(ticks->together, least)));
    hide(account, BLIND_FEW, 0, least);
    enum blind_cause cause = judged->contended ? BLIND_CAUSES : total_blindness(setup, survey);
    if (cause != BLIND_CAUSES)
        hide(account, cause, account->harmless, cause != BLIND_FEW);
}

static void explain(struct account *account, enum blind_cause cause, double part)
{
    struct blind_spot *spot = &account->blind_spots[cause];
    account->harmless += spot->share * part;
    spot->share *= 1 - part;
    spot->could_hold *= 1 - part;
}

void account_for_sleep(const struct survey *survey, double idle, struct account *account)
{
    explain(account, BLIND_ALONE,
            ratio(account->blocked, account->cpu * account->blind_spots[BLIND_ALONE].share));
    if (survey->off_busiest_thread < SAMPLES_OF_A_RIVAL &&
        ratio(idle + account->blocked, account->wall) > MOSTLY)
        explain(account, BLIND_ONE_THREAD, 1);
}

const struct blind_spot *account_blindest(const struct account *account)
{
    const struct blind_spot *blindest = account->blind_spots;
    for (size_t cause = 1; cause < BLIND_CAUSES; cause++)
        if (account->blind_spots[cause].could_hold > blindest->could_hold)
            blindest = &account->blind_spots[cause];
    return blindest;
}

bool account_is_conclusive(const struct account *account)
{
    return account_blindest(account)->could_hold <= fmax(USUAL_STAKE, account->contended);
}
