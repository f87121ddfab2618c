/*
 * Tells a fight from a hand-over. Sampling misses nearly every real transfer of a line, so the
 * time between two samples says little. Their order says more: threads that use a line at the same
 * time show up shuffled (A B B A B A), threads that take turns show up in long runs (A A A B B B).
 * That holds at any sampling rate, and for a line that gets thirty samples or a million.
 */
#include "c2c/describe/examine.h"

enum {
    LOOK_BACK = 32,
    AT_ONCE_NS = 1000 * 1000,
    /* Turns this short keep the line on the move, however many samples each one holds. */
    SHORT_TURN_NS = 50 * 1000,
    /* A PMU picks one access in thousands, so its short turns are longer, but hold few samples. */
    SHORT_TURN_SAMPLES = 24,
    LONG_TURN_NS = 50 * 1000 * 1000,
    LEAST_BOUNCES = 4,
    LEAST_CLEAN_LOADS = 3,
    MANY_SNOOPS = 8,
    MANY_WRITES = 8,
    MOST_PAIRED_USES = 128,
};

static bool are_rivals(const struct use *a, const struct use *b)
{
    uint32_t cpu = a->row->key.cpu;
    return a->actor != b->actor && (cpu == UNKNOWN_ID || cpu != b->row->key.cpu) &&
           (a->writes || b->writes);
}

struct walk {
    struct examination *exam;
    const struct moment *moments;
    size_t tick_start;  /* the first moment of the present tick */
    size_t after_write; /* one past the latest store before it; 0 if there was none */
    uint64_t at_once_ns;
};

static const struct use *use_at(const struct walk *walk, size_t index)
{
    return &walk->exam->uses.items[walk->moments[index].row];
}

/* The moment from which `use` takes the line, or NULL if its thread has the line already. */
static const struct moment *previous_holder(const struct walk *walk, const struct use *use)
{
    if (!use->writes) {
        const struct actor *actor = actor_of_use(walk->exam, use);
        const struct moment *write =
            walk->after_write ? &walk->moments[walk->after_write - 1] : NULL;
        bool is_news = write && (!actor->last_ticks[0] || write->time >= actor->last_time);
        return is_news && are_rivals(use, use_at(walk, walk->after_write - 1)) ? write : NULL;
    }
    for (size_t i = walk->tick_start; i-- > 0 && walk->tick_start - i <= LOOK_BACK;) {
        const struct use *other = use_at(walk, i);
        if (are_rivals(use, other))
            return &walk->moments[i];
        if (other->writes || other->actor == use->actor)
            break;
    }
    return NULL;
}

static bool ran_throughout(const struct survey *survey, const struct use *use, uint64_t time)
{
    uint32_t tid = use->row->key.tid;
    return survey_saw_running(survey, tid, time, -1) && survey_saw_running(survey, tid, time, 0) &&
           survey_saw_running(survey, tid, time, 1);
}

/* The others are the timer and traces, whose addresses are worked out from the code. */
static bool is_sampled_by_pmu(const struct survey *survey)
{
    return !survey->tick_ns && !survey->scan.resolved;
}

static bool was_short_turn(const struct survey *survey, const struct actor *self,
                           const struct actor *rival, uint64_t time)
{
    if (!is_sampled_by_pmu(survey))
        return time - self->last_time <= SHORT_TURN_NS;
    return rival->run.ticks <= SHORT_TURN_SAMPLES && time - rival->run.start_time <= AT_ONCE_NS;
}

static void weigh_transfer(const struct walk *walk, const struct use *taker, uint64_t time,
                           const struct moment *from)
{
    struct examination *exam = walk->exam;
    struct overlap *overlap = &exam->overlap;
    const struct use *holder = &exam->uses.items[from->row];
    const struct actor *self = actor_of_use(exam, taker), *rival = actor_of_use(exam, holder);
    bool returns = self->last_ticks[0];
    bool prompt = time - from->time <= walk->at_once_ns;
    overlap->transfers++;
    overlap->after_several_offsets += rival->run.has_several_offsets;
    if (rival->last_ticks[2] > self->last_ticks[0] &&
        !(returns && was_short_turn(exam->survey, self, rival, time))) {
        overlap->hand_overs++;
        return;
    }
    if (!returns && !prompt)
        return;
    overlap->bounces++;
    overlap->prompt += prompt;
    if (exam->survey->tick_ns && ran_throughout(exam->survey, taker, time)) {
        overlap->bounces_while_running++;
        overlap->bounces_while_both_ran += ran_throughout(exam->survey, holder, time);
    }
}

/* A tick is one thread's moments at one time. Returns one past its last, or 0 without memory. */
static size_t walk_tick(struct walk *walk, size_t count)
{
    struct examination *exam = walk->exam;
    const struct use *first = use_at(walk, walk->tick_start);
    uint64_t time = walk->moments[walk->tick_start].time;
    size_t end = walk->tick_start, after_write = walk->after_write;
    struct actor *actor = actor_of_use(exam, first);
    if (!actor->last_ticks[0] || actor->last_ticks[0] != exam->overlap.ticks)
        actor->run = (struct run){.start_time = time, .offset = first->offset};
    actor->run.ticks++;
    bool weighed = false;
    for (;
         end < count && walk->moments[end].time == time && use_at(walk, end)->actor == first->actor;
         end++) {
        const struct use *use = use_at(walk, end);
        const struct moment *from = previous_holder(walk, use);
        exam->overlap.snoops += (use->row->key.flags & (SAMPLE_HITM | SAMPLE_PEER)) != 0;
        actor->run.has_several_offsets |= use->offset != actor->run.offset;
        after_write = use->writes ? end + 1 : after_write;
        if (!from)
            continue;
        if (!VEC_PUSH(&exam->clashes, (struct clash){from->row, walk->moments[end].row, 1, false}))
            return 0;
        if (!weighed)
            weigh_transfer(walk, use, time, from);
        weighed = true;
    }
    if (walk->tick_start)
        exam->overlap.cpu_changes +=
            use_at(walk, walk->tick_start - 1)->row->key.cpu != first->row->key.cpu;
    actor->first_time = actor->last_ticks[0] ? actor->first_time : time;
    actor->last_time = time;
    memmove(&actor->last_ticks[1], &actor->last_ticks[0], 2 * sizeof *actor->last_ticks);
    actor->last_ticks[0] = ++exam->overlap.ticks;
    walk->after_write = after_write;
    return end;
}

static bool walk_moments(struct examination *exam)
{
    const struct survey *survey = exam->survey;
    struct walk walk = {
        .exam = exam,
        .moments = exam->line->moments.items,
        .at_once_ns = max_u64(AT_ONCE_NS, 2 * survey->tick_ns),
    };
    struct overlap *overlap = &exam->overlap;
    *overlap = (struct overlap){0};
    while (walk.tick_start < exam->line->moments.count) {
        walk.tick_start = walk_tick(&walk, exam->line->moments.count);
        if (!walk.tick_start)
            return false;
    }
    double run_ns = (double)(survey->last_time - survey->first_time) + 1;
    double chance = (double)walk.at_once_ns * overlap->ticks / run_ns;
    overlap->prompt_by_chance = overlap->transfers * chance / (1 + chance);
    return true;
}

static bool were_active_together(const struct examination *exam, const struct use *first,
                                 const struct use *second)
{
    const struct actor *a = actor_of_use(exam, first), *b = actor_of_use(exam, second);
    return a->first_time <= add_saturating(b->last_time, SHORT_TURN_NS) &&
           b->first_time <= add_saturating(a->last_time, SHORT_TURN_NS);
}

/* Where the order of the samples says nothing, any two rivals clash by how often they occur. */
static bool pair_by_frequency(struct examination *exam, bool only_if_together)
{
    const struct use *uses = exam->uses.items;
    size_t count = exam->uses.count, step = count / MOST_PAIRED_USES + 1;
    double samples = (double)exam->counts.of[COUNT_SAMPLES];
    exam->clashes.count = 0;
    for (size_t a = 0; a < count; a += step) {
        for (size_t b = a + 1; b < count; b += step) {
            if (!are_rivals(&uses[a], &uses[b]) ||
                (only_if_together && !were_active_together(exam, &uses[a], &uses[b])))
                continue;
            double weight =
                2 * (double)uses[a].row->samples * (double)uses[b].row->samples / samples;
            struct clash clash = {(uint32_t)a, (uint32_t)b, 1, false};
            clash.weight = weight < 1 ? 1 : weight < 1e9 ? (uint32_t)weight : 1000000000;
            if (!VEC_PUSH(&exam->clashes, clash))
                return false;
        }
    }
    return true;
}

/* No time stamps, or a trace that has one for thousands of accesses. */
static bool order_is_unknown(const struct examination *exam)
{
    uint64_t ticks = exam->overlap.ticks;
    return !exam->survey->last_time || (!exam->line->thinning && ticks <= 4 * exam->actors.count &&
                                        exam->counts.of[COUNT_SAMPLES] >= 32 * ticks);
}

static bool has_writer(const struct examination *exam)
{
    VEC_EACH (use, &exam->uses)
        if (use->writes)
            return true;
    return false;
}

static bool is_mostly_hand_overs(const struct overlap *overlap)
{
    return overlap->hand_overs > 3 * overlap->bounces;
}

static bool is_private_memory(const struct examination *exam)
{
    const struct machine *machine = exam->setup->recording->machine;
    const struct row *row = exam->uses.items[0].row;
    const struct mapping *mapping =
        machine_mapping(machine, row->key.pid, row->first_time, row->key.address);
    return !machine_is_kernel_address(machine, row->key.address) && !(mapping && mapping->shared);
}

/*
 * For a snooped line without a conflict. Where its writes are sampled well, a rival's would have
 * been too, unless that can be a process outside the recording or the filter.
 */
static enum standing standing_without_rival(const struct examination *exam)
{
    const uint64_t *count = exam->counts.of;
    bool would_show = count[COUNT_STORES] + count[COUNT_LOCKED] >= MANY_WRITES &&
                      filter_is_empty(&exam->setup->filter) && is_private_memory(exam);
    return would_show ? STANDING_INNOCENT : STANDING_UNCLEAR;
}

static bool has_long_turns(const struct examination *exam)
{
    const struct moment *moments = exam->line->moments.items;
    uint64_t span = moments[exam->line->moments.count - 1].time - moments[0].time;
    return span / (exam->overlap.transfers + 1) >= LONG_TURN_NS;
}

static enum standing standing_of_snooped_turns(const struct examination *exam)
{
    const struct overlap *overlap = &exam->overlap;
    /* A line that changes hands this often, at a snoop for every few samples, is fought over. */
    if (overlap->hand_overs >= MANY_SNOOPS && overlap->snoops >= MANY_SNOOPS &&
        overlap->snoops > exam->line->moments.count / 8 &&
        overlap->ticks <= (uint64_t)SHORT_TURN_SAMPLES * overlap->transfers)
        return STANDING_CONTENDED;
    if (overlap->snoops <= 2 * overlap->transfers)
        return STANDING_INNOCENT;
    bool is_well_sampled = exam->counts.of[COUNT_STORES] >= MANY_WRITES;
    return is_well_sampled && has_long_turns(exam) ? standing_without_rival(exam)
                                                   : STANDING_CONTENDED;
}

static enum standing standing_by_snoops(const struct examination *exam)
{
    const struct overlap *overlap = &exam->overlap;
    bool modified = counts_hitm(&exam->counts);
    if (!has_writer(exam)) {
        /* A peer also supplies lines that nobody writes. */
        bool only_read =
            !modified && exam->actors.count > 1 && exam->survey->totals.of[COUNT_STORES];
        return only_read ? STANDING_INNOCENT : STANDING_UNCLEAR;
    }
    /* Moving a line once costs a snoop or two; more than that, and someone keeps taking it back. */
    if (!overlap->transfers) {
        if (!overlap->cpu_changes && exam->actors.count == 1)
            return STANDING_UNCLEAR;
        return overlap->cpu_changes && overlap->snoops <= 2 * overlap->cpu_changes
                   ? STANDING_INNOCENT
                   : standing_without_rival(exam);
    }
    if (is_mostly_hand_overs(overlap))
        return standing_of_snooped_turns(exam);
    bool written_once = overlap->ticks > 2 * overlap->transfers + 2 &&
                        exam->counts.of[COUNT_STORES] + exam->counts.of[COUNT_LOCKED] == 1;
    return written_once && !modified ? STANDING_INNOCENT : STANDING_CONTENDED;
}

/* On hardware that shows snoops elsewhere, a line that never left L1 did not move. */
static bool stayed_in_cache(const struct examination *exam)
{
    const uint64_t *count = exam->counts.of;
    uint64_t hits = count[COUNT_LOAD_L1] + count[COUNT_STORE_L1_HIT];
    const struct counts *totals = &exam->survey->totals;
    return counts_hitm(totals) + counts_peer(totals) && hits * 20 > count[COUNT_SAMPLES] * 19;
}

/* Nor did one whose loads came from memory, or from the LLC without a snoop. */
static bool came_from_no_rival(const struct examination *exam)
{
    const uint64_t *count = exam->counts.of;
    const struct counts *totals = &exam->survey->totals;
    if (count[COUNT_DRAM_LOCAL] > count[COUNT_LOADS] / 2)
        return true;
    return counts_hitm(totals) + counts_peer(totals) &&
           count[COUNT_LOAD_LLC] + count[COUNT_DRAM_LOCAL] >= LEAST_CLEAN_LOADS;
}

/* Among thousands of cold lines, threads meet by chance; some access must have paid for it. */
static bool may_be_thin_contention(const struct examination *exam)
{
    const uint64_t *count = exam->counts.of;
    if (sampling_sees_snoops(&exam->setup->source->sampling) && count[COUNT_LOADS])
        return false; /* the loads would have been snooped */
    return count[COUNT_SAMPLES] > count[COUNT_LOAD_L1] + count[COUNT_LOAD_L2] +
                                      count[COUNT_DRAM_LOCAL] + count[COUNT_STORE_L1_HIT];
}

static enum standing standing_by_order(const struct examination *exam)
{
    const struct overlap *overlap = &exam->overlap;
    /* Rarely sampled turns look shuffled too, but then one thread sleeps while the other runs. */
    bool take_turns = overlap->bounces_while_running >= 16 &&
                      overlap->bounces_while_both_ran * 50 < overlap->bounces_while_running;
    if (!overlap->transfers || is_mostly_hand_overs(overlap) || take_turns ||
        stayed_in_cache(exam) || came_from_no_rival(exam))
        return STANDING_INNOCENT;
    /* Over a long run, every line of a buffer that is passed back and forth looks shuffled. */
    bool is_hot = exam->cost >= exam->survey->cost / 2000;
    bool are_timed_atomics = exam->survey->tick_ns && is_updated_by_atomics(exam);
    if (overlap->bounces + are_timed_atomics >= LEAST_BOUNCES && is_hot)
        return STANDING_CONTENDED;
    return may_be_thin_contention(exam) ? STANDING_FAINT : STANDING_INNOCENT;
}

/* Then the ends of the runs, which is where the line changes hands, do not stand for the rest. */
static bool has_varied_runs(const struct examination *exam)
{
    return is_sampled_by_pmu(exam->survey) && exam->overlap.transfers >= LEAST_BOUNCES &&
           exam->overlap.after_several_offsets > exam->overlap.transfers / 4 * 3;
}

bool examine_overlap(struct examination *exam, enum standing *standing, struct error *error)
{
    if (!walk_moments(exam))
        return FAIL_MEMORY(error);
    bool snooped = counts_hitm(&exam->counts) + counts_peer(&exam->counts);
    if (order_is_unknown(exam)) {
        if (!pair_by_frequency(exam, true))
            return FAIL_MEMORY(error);
        if (exam->clashes.count) {
            bool enough = snooped || exam->counts.of[COUNT_SAMPLES] >= 2 * LEAST_BOUNCES;
            *standing = enough ? STANDING_CONTENDED : STANDING_INNOCENT;
            return true;
        }
        exam->overlap.transfers = 0;
    }
    *standing =
        snooped ? standing_by_snoops(exam) : standing_of_turns(exam, standing_by_order(exam));
    if (*standing == STANDING_UNCLEAR)
        exam->clashes.count = 0;
    bool in_turns = is_mostly_hand_overs(&exam->overlap);
    if (*standing == STANDING_CONTENDED && (in_turns || has_varied_runs(exam)))
        return pair_by_frequency(exam, !in_turns) || FAIL_MEMORY(error);
    return true;
}
