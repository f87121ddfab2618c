#include "support/crowd.h"

#include <link.h>
#include <math.h>
#include <stdlib.h>

#include "pipeline/passes.h"
#include "support/random.h"
#include "support/unit.h"
#include "traces/plant.h"

enum {
    PID = 1000,
    START_NS = 1000000000,
    JOB_NS = 32000000,
};

struct crowd_source {
    struct source source;
    struct crowd crowd;
};

/* Each CPU's timer has a phase and a period of its own; a PMU fires at random. */
static uint64_t next_time(const struct crowd *crowd, uint32_t thread, uint64_t after,
                          uint64_t *dice)
{
    if (crowd->has_snoops)
        return after + 1 +
               (uint64_t)(-CROWD_TICK_NS *
                          log(((double)random_below(dice, 1 << 20) + 1) / (1 << 20)));
    uint64_t period = CROWD_TICK_NS + thread % 8 * 300;
    return after + period - (after + hash_combine(crowd->seed, thread) % period) % period;
}

static size_t take_sample(const struct crowd *crowd, struct instant instant, struct sample *out)
{
    struct deed deed = crowd->act(instant);
    uint64_t moves = crowd->migrates ? instant.time / 1000000 : 0;
    out[0] = (struct sample){.kind = SAMPLE_PLAIN,
                             .time = START_NS + instant.time,
                             .cost = CROWD_TICK_NS,
                             .pid = PID,
                             .tid = PID + instant.thread + deed.generation * crowd->cpus,
                             .cpu = (uint32_t)((instant.thread + moves) % crowd->cpus)};
    out[1] = out[0];
    out[1].kind = SAMPLE_MEMORY;
    out[1].address = (uintptr_t)deed.address;
    out[1].size = deed.size;
    out[1].flags = SAMPLE_EXACT | (deed.flags & ~SAMPLE_HITM);
    if (!crowd->has_snoops)
        return deed.address ? 2 : 1;
    out[0] = out[1];
    out[0].level = deed.flags & SAMPLE_HITM ? LEVEL_LLC : LEVEL_L1;
    if (!deed.address) {
        out[0].address = UINT64_C(0x100000000) + 4096 * (uint64_t)instant.thread;
        out[0].flags |= random_below(instant.dice, 2) ? SAMPLE_LOAD : SAMPLE_STORE;
    } else if (deed.flags & SAMPLE_LOAD) {
        out[0].flags = (out[0].flags & ~SAMPLE_STORE) | (deed.flags & SAMPLE_HITM);
    }
    return 1;
}

static bool run_job(const struct source *source, void *worker, size_t job, struct sample_sink *sink,
                    struct error *error)
{
    (void)worker;
    const struct crowd *crowd = &((const struct crowd_source *)source)->crowd;
    uint64_t dice = hash_combine(crowd->seed, job);
    uint64_t start = job / crowd->cpus * JOB_NS, end = min_u64(start + JOB_NS, crowd->nanoseconds);
    struct instant now = {(uint32_t)(job % crowd->cpus), crowd->cpus, start, &dice,
                          crowd->parameter};
    struct sample batch[SAMPLE_BATCH];
    size_t count = 0;
    while ((now.time = next_time(crowd, now.thread, now.time, &dice)) <= end) {
        count += take_sample(crowd, now, &batch[count]);
        if (count + 2 > SAMPLE_BATCH && !sink->deliver(sink, batch, count, error))
            return false;
        count = count + 2 > SAMPLE_BATCH ? 0 : count;
    }
    return !count || sink->deliver(sink, batch, count, error);
}

static int note_base(struct dl_phdr_info *info, size_t size, void *base)
{
    (void)size;
    *(uint64_t *)base = info->dlpi_addr;
    return 1;
}

/* It holds the machine and the mappings, but no samples. */
static struct recording *open_empty_recording(const char *path, const struct crowd *crowd)
{
    /* A binary of another architecture than the recording's would give no names. */
#ifdef __aarch64__
    struct plant_machine machine = PLANT_MACHINE(PLANT_SPE);
#else
    struct plant_machine machine = PLANT_MACHINE(PLANT_PEBS);
#endif
    machine.cpus = crowd->cpus;
    struct plant *plant = plant_create(path, machine);
    uint64_t base = 0;
    char *program = realpath("/proc/self/exe", NULL);
    assert_non_null(program);
    dl_iterate_phdr(note_base, &base);
    plant_task(plant, 0, PID, PID, "crowd", 0);
    plant_elf(plant, PID, 0, program, base);
    plant_finish(plant);
    free(program);
    struct error error;
    struct recording *recording = recording_open(
        path, &(struct recording_options){.workers = crowd->workers ? crowd->workers : 1}, &error);
    assert_succeeds(recording && recording_set_itrace(recording, &(struct itrace){0}, &error),
                    &error);
    recording->file->first_time = START_NS;
    recording->file->last_time = START_NS + crowd->nanoseconds;
    return recording;
}

void crowd_analyze(const char *path, struct crowd crowd, struct crowd_report *report)
{
    static const struct source_type type = {.run_job = run_job};
    struct crowd_source source = {
        {.type = &type,
         .name = "crowd",
         .job_count = crowd.cpus * (crowd.nanoseconds / JOB_NS + 1),
         .sample_estimate = crowd.cpus * crowd.nanoseconds / CROWD_TICK_NS,
         .yields_memory = true},
        crowd};
    source.source.sampling =
        crowd.has_snoops
            ? (struct sampling){TRIGGER_ACCESS, .share_basis = SHARE_OF_ACCESSES}
            : (struct sampling){TRIGGER_TIME, CROWD_TICK_NS, .share_basis = SHARE_OF_CPU_TIME};
    sampling_set_snoops(&source.source.sampling, crowd.has_snoops);
    *report = (struct crowd_report){.recording = open_empty_recording(path, &crowd)};
    struct analysis_setup setup = {.recording = report->recording,
                                   .source = &source.source,
                                   .line_size = 64,
                                   .line_shift = 6,
                                   .coalesce = COALESCE_IP};
    struct survey survey = {0};
    struct gathered gathered = {0};
    struct error error;
    report->namer = namer_create(report->recording->machine, &error);
    assert_succeeds(report->namer && run_passes(&setup, &survey, &gathered, &error) &&
                        conclude(&setup, &survey, &gathered, report->namer, &report->arena,
                                 &report->analysis, &error),
                    &error);
    report->rows = gathered.rows.count;
    for (size_t i = 0; i < gathered.lines.count; i++) {
        const struct gathered_line *line = table_at(&gathered.lines, i);
        report->most_moments = max_u64(report->most_moments, line->moments.kept.count);
    }
    gathered_free(&gathered);
    survey_free(&survey);
}

void crowd_report_free(struct crowd_report *report)
{
    namer_destroy(report->namer);
    arena_free(&report->arena);
    recording_close(report->recording);
}
