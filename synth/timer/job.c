#include "synth/timer/job.h"

#include "synth/data_source.h"
#include "synth/timer/spin/ticks.h"
#include "synth/timer/timer.h"

#define NS_PER_SECOND UINT64_C(1000000000)

enum {
    LEAST_GLANCED_JOBS = 16,
    GLANCE_STRIDE = 3, /* in ticks; a rival that matters is seen in many */
    /* Fewer lost accesses than one to this many ticks are not worth a glance, and stay blind. */
    TICKS_PER_LOST_ACCESS = 100,
    PILE_OF_TICKS = 16, /* at one address, in one job */
    PROBED_TICKS = 128, /* of a job, to tell that */
};

/* A counter without a frequency has no known duration; its events then stand in for time. */
uint64_t timer_tick_cost(const struct perf_event *event, uint64_t period)
{
    bool has_frequency = event->attr.flags & ATTR_FREQ;
    if (period && (timer_event_is_clock(event) || !has_frequency))
        return period;
    uint64_t setting = max_u64(event->attr.period, 1);
    return has_frequency ? max_u64(NS_PER_SECOND / setting, 1) : setting;
}

static void make_sample(const struct perf_event *event, const struct perf_record *record,
                        const struct perf_sample *parsed, struct sample *sample)
{
    static const struct sample blank = {.kind = SAMPLE_PLAIN};
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool in_kernel = mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL;
    uint64_t fixed_period = event->attr.flags & ATTR_FREQ ? 1 : event->attr.period;
    *sample = blank;
    sample->flags = SAMPLE_RECORDED | (in_kernel ? SAMPLE_KERNEL : 0);
    sample->time = parsed->time;
    sample->ip = parsed->ip;
    sample->address = parsed->address;
    sample->physical = parsed->physical;
    sample->data_source = parsed->data_source;
    sample->period = parsed->period ? parsed->period : fixed_period;
    sample->cost = timer_tick_cost(event, parsed->period);
    sample->pid = parsed->pid;
    sample->tid = parsed->tid;
    sample->cpu = parsed->cpu;
    sample->record = record->bytes;
}

static const struct tick_plan undecodable = {.lacks_code = true};

/* No sample holds the kernel's stack. */
static bool make_kernel_tick(struct planner *planner, const struct timer_event *event,
                             const struct perf_sample *parsed, struct tick *tick)
{
    const struct code_reader *reader = &planner->readers[0];
    struct tick_view *view = &tick->view;
    view->in_kernel = true;
    view->registers = parsed->interrupt_registers;
    view->register_places = event->kernel_register_places;
    view->cpu_offset = machine_cpu_offset(reader->machine, parsed->cpu);
    tick_register(view, insn_stack_register(reader->arch), &view->sp);
    struct code_place place = {parsed->pid, parsed->time, parsed->ip};
    tick->plan = view->registers.mask && machine_is_kernel_address(reader->machine, place.ip)
                     ? planner_plan(planner, &place, false)
                     : &undecodable;
    return tick->plan != NULL;
}

/* Fails only without memory. */
static bool make_tick(struct planner *planner, const struct timer_event *event,
                      const struct perf_record *record, const struct perf_sample *parsed,
                      struct tick *tick)
{
    enum arch arch = planner->readers[0].arch;
    tick->ip = parsed->ip;
    tick->view.registers = parsed->user_registers;
    tick->view.tid = parsed->tid;
    tick->view.register_places = event->register_places;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode != PERF_RECORD_MISC_USER)
        return mode != PERF_RECORD_MISC_KERNEL || make_kernel_tick(planner, event, parsed, tick);
    bool is_32_bit = parsed->user_registers.abi == PERF_SAMPLE_REGS_ABI_32;
    if (!insn_has_decoder(arch) || (arch == ARCH_AARCH64 && is_32_bit)) {
        tick->plan = &undecodable;
        return true;
    }
    if (tick_register(&tick->view, insn_stack_register(arch), &tick->view.sp))
        tick->view.stack = parsed->user_stack;
    struct code_place place = {parsed->pid, parsed->time, parsed->ip};
    tick->plan = planner_plan(planner, &place, is_32_bit);
    return tick->plan != NULL;
}

/* Where such ticks pile up, they are decoded all the same: an atomic may straddle two lines. */
static bool is_stray_of_loner(const struct timer_source *timer, struct timer_worker *worker,
                              const struct sample *tick)
{
    if (tick->pid != tick->tid || (tick->flags & SAMPLE_KERNEL) ||
        !machine_is_alone(timer->recording->machine, tick->pid, tick->time))
        return false;
    uint8_t *seen = &worker->loners_ticks[hash_u64(tick->ip) % COUNT_OF(worker->loners_ticks)];
    *seen = (uint8_t)min_u64(*seen + 1u, PILE_OF_TICKS);
    return *seen < PILE_OF_TICKS;
}

static bool gather_ticks(const struct timer_source *timer, struct timer_worker *worker,
                         struct cursor chunk, struct sample_sink *sink)
{
    const struct perf_file *file = timer->recording->file;
    struct perf_record record;
    while (perf_record_next(&chunk, &record)) {
        const struct perf_event *event =
            record.type == RECORD_SAMPLE ? perf_sample_event(file, &record) : NULL;
        if (!event || !timer->events[event - file->events.items].is_claimed)
            continue;
        struct perf_sample parsed;
        if (!perf_sample_parse(event, &record, &parsed)) {
            sink->counts.decode_errors++;
            continue;
        }
        if (!VEC_RESERVE(&worker->samples, worker->samples.count + 1) ||
            !VEC_PUSH(&worker->ticks, (struct tick){0}))
            return false;
        size_t last = worker->samples.count++, index = (size_t)(event - file->events.items);
        make_sample(event, &record, &parsed, &worker->samples.items[last]);
        worker->samples.items[last].event = (uint16_t)index;
        if (sink->seeks_sharing && is_stray_of_loner(timer, worker, &worker->samples.items[last]))
            continue;
        if ((sink->kinds & BIT(SAMPLE_MEMORY)) &&
            !make_tick(&worker->planner, &timer->events[index], &record, &parsed,
                       &worker->ticks.items[last]))
            return false;
    }
    return true;
}

static bool read_job(const struct timer_source *timer, struct timer_worker *worker,
                     const struct timer_job *job, struct sample_sink *sink, struct error *error)
{
    const struct perf_file *file = timer->recording->file;
    uint8_t *bytes = worker->bytes;
    memset(worker->loners_ticks, 0, sizeof worker->loners_ticks);
    worker->samples.count = worker->ticks.count = 0;
    for (size_t i = job->first_chunk; i < job->end_chunk; i++) {
        const struct perf_chunk *chunk = &file->chunks.items[i];
        if (!chunk->sample_count)
            continue;
        if (!perf_file_read(file, chunk->stream, chunk->position, bytes, chunk->size, error))
            return false;
        if (!gather_ticks(timer, worker, cursor_over(bytes, chunk->size), sink))
            return FAIL_MEMORY(error);
        bytes += chunk->size;
    }
    return true;
}

static bool study_ticks(struct timer_worker *worker)
{
    return spin_finder_run(&worker->spins, &worker->planner, worker->samples.items,
                           worker->ticks.items, worker->ticks.count) &&
           resolver_study(&worker->resolver, worker->ticks.items, worker->ticks.count);
}

bool timer_study_records(const struct timer_source *timer, struct timer_worker *worker,
                         struct cursor records)
{
    struct sample_sink sink = {.kinds = BIT(SAMPLE_MEMORY)};
    code_cache_trim(&worker->planner.plans);
    worker->samples.count = worker->ticks.count = 0;
    return gather_ticks(timer, worker, records, &sink) && study_ticks(worker);
}

static uint64_t data_source_of(uint16_t flags)
{
    uint64_t source = SOURCE_NOTHING_KNOWN & ~SOURCE_OP_NONE;
    if (flags & SAMPLE_LOCKED)
        source = (source & ~SOURCE_LOCK_UNKNOWN) | SOURCE_LOCKED;
    return source | (flags & SAMPLE_LOAD ? SOURCE_LOAD : 0) |
           (flags & SAMPLE_STORE ? SOURCE_STORE : 0);
}

/* Writes the tick's accesses to `out`, and returns how many. */
static size_t put_accesses(const struct timer_source *timer, const struct sample *tick,
                           const struct resolution *resolution, struct sample *out)
{
    uint64_t unit =
        resolution->total_weight > 1 ? tick->cost / resolution->total_weight : tick->cost;
    for (size_t i = 0; i < resolution->count; i++) {
        const struct planned_access *planned = resolution->accesses[i].planned;
        struct sample *access = &out[i];
        *access = *tick;
        access->kind = SAMPLE_MEMORY;
        access->event = timer->access_event;
        access->flags =
            planned->flags | (tick->flags & SAMPLE_KERNEL) | SAMPLE_INFERRED | SAMPLE_EXACT;
        access->ip = planned->ip;
        access->address = resolution->accesses[i].address;
        access->physical = 0;
        access->size = planned->size;
        access->insn_length = planned->insn_length;
        access->data_source = data_source_of(planned->flags);
        access->cost = unit * planned->weight;
    }
    return resolution->count;
}

/* Marks the accesses that a spinning tick was charged to, and returns how many polls it adds. */
static size_t put_polls(const struct sample *tick, const struct spin_sighting *sighting,
                        struct sample *accesses, size_t count)
{
    const struct spin *spin = sighting->spin;
    for (struct sample *access = accesses; access < accesses + count; access++) {
        access->flags |= access->cost ? SAMPLE_SPINS : 0;
        access->spin = sighting->mark;
    }
    for (unsigned i = 0; i < spin->route.accesses.count; i++) {
        const struct planned_access *planned = &spin->route.accesses.items[i];
        struct sample *poll = &accesses[count + i];
        *poll = *tick;
        poll->kind = SAMPLE_POLL;
        poll->flags = planned->flags | (tick->flags & SAMPLE_KERNEL) | SAMPLE_SPINS;
        poll->ip = planned->ip;
        poll->address = sighting->addresses[i];
        poll->size = planned->size;
        poll->spin = sighting->mark;
        poll->spin.poll = i % MOST_POLLS;
    }
    return spin->route.accesses.count;
}

static bool study_job(const struct timer_source *timer, struct timer_worker *worker,
                      const struct timer_job *job, struct sample_sink *sink, struct error *error)
{
    code_cache_trim(&worker->planner.plans);
    return read_job(timer, worker, job, sink, error) && (study_ticks(worker) || FAIL_MEMORY(error));
}

/* A job holds the ticks of only a few CPUs. The jobs are picked unevenly, to be in step with none.
 */
static bool take_glance(const struct timer_source *timer, struct timer_worker *worker,
                        struct error *error)
{
    struct sightings *sightings = &timer->glance->sightings;
    size_t count = timer->jobs.count, cpus = timer->recording->file->features.cpus.count;
    size_t parts = min_u64(count, max_u64(LEAST_GLANCED_JOBS, cpus / 2));
    struct sample_sink sink = {.kinds = BIT(SAMPLE_MEMORY), .seeks_sharing = true};
    sightings_release(sightings);
    sightings_init(sightings, timer->recording->machine);
    for (size_t part = 0; part < parts; part++) {
        size_t first = part * count / parts, end = (part + 1) * count / parts;
        if (!study_job(timer, worker, &timer->jobs.items[first + hash_u64(part) % (end - first)],
                       &sink, error))
            return false;
        for (size_t i = 0; i < worker->ticks.count; i += min_u64(parts, GLANCE_STRIDE)) {
            struct resolution resolution;
            resolver_resolve(&worker->resolver, &worker->ticks.items[i], &resolution);
            if (!sightings_note(sightings, &worker->samples.items[i], &resolution))
                return FAIL_MEMORY(error);
        }
    }
    sightings_sort(sightings);
    timer->glance->is_taken = true;
    return true;
}

static bool is_worth_a_glance(const struct timer_worker *worker)
{
    size_t count = worker->ticks.count, stride = count / PROBED_TICKS + 1, lost = 0;
    for (size_t i = 0; i < count; i += stride) {
        struct resolution resolution;
        resolver_resolve(&worker->resolver, &worker->ticks.items[i], &resolution);
        if (resolution.lost_count && !worker->ticks.items[i].view.in_kernel &&
            ++lost * stride * TICKS_PER_LOST_ACCESS >= count)
            return true;
    }
    return false;
}

/* Leaves the worker with the job studied again, if it was this one that took the glance. */
static bool await_glance(const struct timer_source *timer, struct timer_worker *worker,
                         const struct timer_job *job, struct sample_sink sink, struct error *error)
{
    pthread_mutex_lock(&timer->glance->lock);
    bool is_taken = timer->glance->is_taken, ok = is_taken || take_glance(timer, worker, error);
    pthread_mutex_unlock(&timer->glance->lock);
    return ok && (is_taken || study_job(timer, worker, job, &sink, error));
}

/* On the way that was really taken, the registers of the guessed one may hold anything. */
static void drop_refuted_guess(const struct recording *recording, const struct sample *tick,
                               struct resolution *resolution)
{
    if (!(recording->events.items[tick->event].attr.flags & ATTR_MMAP_DATA))
        return;
    for (size_t i = 0; i < resolution->count; i++) {
        const struct resolved_access *access = &resolution->accesses[i];
        if (access->planned->is_past &&
            !((tick->flags & SAMPLE_KERNEL) &&
              machine_is_kernel_address(recording->machine, access->address)) &&
            !machine_mapping(recording->machine, tick->pid, tick->time, access->address)) {
            resolution->count = 0;
            resolution->blindness = BLIND_NO_ADDRESS;
        }
    }
}

bool timer_run_job(const struct timer_source *timer, struct timer_worker *worker,
                   const struct timer_job *job, struct sample_sink *sink, struct error *error)
{
    if (!study_job(timer, worker, job, sink, error))
        return false;
    /* It only tells which ticks are blind. */
    bool has_glance = (sink->kinds & BIT(SAMPLE_PLAIN)) && is_worth_a_glance(worker);
    if (has_glance && !await_glance(timer, worker, job, *sink, error))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < worker->samples.count; i++) {
        /* A tick and its accesses stay in one batch. */
        if (count + 1 + MAX_PLANNED_ACCESSES + MOST_POLLS > SAMPLE_BATCH) {
            if (!sink->deliver(sink, worker->batch, count, error))
                return false;
            count = 0;
        }
        tick_prefetch(&worker->ticks.items[min_u64(i + TICKS_AHEAD, worker->ticks.count - 1)]);
        const struct sample *sample = &worker->samples.items[i];
        struct resolution resolution;
        resolver_resolve(&worker->resolver, &worker->ticks.items[i], &resolution);
        if (resolution.is_guess)
            drop_refuted_guess(timer->recording, sample, &resolution);
        bool in_kernel = sample->flags & SAMPLE_KERNEL;
        if (resolution.lost_count &&
            !(has_glance && !in_kernel &&
              sightings_rule_out_rivals(&timer->glance->sightings, sample, &resolution)))
            resolution.blindness = BLIND_NO_ADDRESS;
        struct spin_sighting sighting;
        bool spins = UNLIKELY(worker->ticks.items[i].spin) &&
                     tick_spins(&worker->resolver, &worker->ticks.items[i], &sighting);
        if (spins)
            spin_explain(&sighting, &resolution);
        sink->counts.resolved += resolution.total_weight && !resolution.blindness;
        sink->counts.unresolved += in_kernel ? resolution.blindness == BLIND_NO_ADDRESS
                                             : resolution.blindness != BLIND_NOT;
        if (in_kernel && !worker->ticks.items[i].plan)
            resolution.blindness = BLIND_NO_CODE;
        if (sink->kinds & BIT(SAMPLE_PLAIN)) {
            worker->batch[count] = *sample;
            worker->batch[count++].blindness = (uint8_t)resolution.blindness;
        }
        struct sample *accesses = &worker->batch[count];
        count += put_accesses(timer, sample, &resolution, accesses);
        if (spins && (sink->kinds & BIT(SAMPLE_POLL)))
            count += put_polls(sample, &sighting, accesses, resolution.count);
    }
    return count == 0 || sink->deliver(sink, worker->batch, count, error);
}
