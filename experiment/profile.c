#include "experiment/profile.h"

#include "base/hash.h"
#include "naming/namer.h"
#include "pipeline/handles.h"
#include "synth/usage.h"

/* Most of all latency, or of all accesses, can be very little of the time. */
static const double LEAST_TIME_PER_SHARE = 0.01;

/* Names, since addresses differ from run to run. */
static uint64_t function_key(const struct code_name *code)
{
    const char *name = code->symbol ? code->symbol : code->function_place;
    return hash_combine(hash_string(code->binary && !code->is_jit ? code->binary : ""),
                        hash_string(name ? name : ""));
}

static uint64_t site_key(const struct code_name *code)
{
    return hash_combine(function_key(code), code->symbol || !code->place
                                                ? code->symbol_offset
                                                : hash_string(code->place));
}

static bool add_claim(struct profile_map *map, size_t finding, const struct access *access,
                      double share)
{
    bool is_new;
    uint64_t of_function = function_key(access->code), of_site = site_key(access->code);
    const void *function = table_insert(&map->functions, &of_function, NULL);
    const void *site = table_insert(&map->sites, &of_site, &is_new);
    if (!function || !site ||
        (is_new &&
         !VEC_PUSH(&map->costs.sites, (struct cost_site){table_index(&map->functions, function)})))
        return false;
    size_t index = table_index(&map->sites, site);
    map->has_kernel_code |= access->code->is_kernel;
    map->costs.function_count = map->functions.count;
    return VEC_PUSH(&map->costs.claims, (struct cost_claim){finding, index, share});
}

bool profile_map_make(const struct analysis *analysis, struct profile_map *map, struct error *error)
{
    *map = (struct profile_map){.costs.finding_count = analysis->findings.count,
                                .functions = TABLE_OF(uint64_t, uint64_t),
                                .sites = TABLE_OF(uint64_t, uint64_t),
                                .spinners = TABLE_OF(uint64_t, uint64_t)};
    double total = (double)max_u64(analysis->total_cost, 1);
    if (analysis->share_basis != SHARE_OF_CPU_TIME)
        total /= LEAST_TIME_PER_SHARE;
    for (size_t i = 0; i < analysis->findings.count; i++)
        VEC_EACH (line, &analysis->findings.items[i].lines)
            VEC_EACH (access, &(*line)->accesses)
                if (!add_claim(map, i, access, (double)access->cost / total))
                    return FAIL_MEMORY(error);
    VEC_EACH (wait, &analysis->waits)
        VEC_EACH (waiter, &wait->waiters) {
            uint64_t key = function_key(waiter->code);
            if (wait->kind == WAIT_SPIN && !table_insert(&map->spinners, &key, NULL))
                return FAIL_MEMORY(error);
        }
    return true;
}

void profile_map_free(struct profile_map *map)
{
    VEC_FREE(&map->costs.sites);
    VEC_FREE(&map->costs.claims);
    table_free(&map->functions);
    table_free(&map->sites);
    table_free(&map->spinners);
}

struct profile_reader {
    struct sample_sink sink;
    const struct profile_map *map;
    struct namer *namer;
    struct sampled_run *trial;
    uint32_t last_cpu;
    uint64_t last_tick, last_tick_elsewhere; /* times */
};

static void note_company(struct profile_reader *reader, const struct sample *tick, double seconds)
{
    if (tick->cpu != reader->last_cpu)
        reader->last_tick_elsewhere = reader->last_tick;
    reader->last_cpu = tick->cpu;
    reader->last_tick = tick->time;
    if (tick->time - reader->last_tick_elsewhere < tick->cost)
        reader->trial->side_by_side += seconds;
}

/* A bounded loop is a wait only where the analysis has found it to be one. */
static bool is_spinning(const struct profile_map *map, const struct sample *sample,
                        const struct code_name *code)
{
    return (sample->flags & SAMPLE_SPINS) &&
           (sample->spin.only_waits || table_find(&map->spinners, &(uint64_t){function_key(code)}));
}

/* The poll's tick has been counted for its function. */
static void note_spinning(struct profile_reader *reader, const struct sample *poll,
                          const struct code_name *code)
{
    const struct table *functions = &reader->map->functions;
    const void *function = table_find(functions, &(uint64_t){function_key(code)});
    double seconds = (double)poll->cost / 1e9;
    if (function)
        reader->trial->in_function[table_index(functions, function)] -= seconds;
    if (function || !(poll->flags & SAMPLE_KERNEL))
        reader->trial->spinning += seconds;
}

static bool take_samples(struct sample_sink *sink, const struct sample *samples, size_t count,
                         struct error *error)
{
    struct profile_reader *reader = (struct profile_reader *)sink;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        bool in_kernel = sample->flags & SAMPLE_KERNEL;
        if (in_kernel && !reader->map->has_kernel_code)
            continue;
        const struct code_name *code =
            namer_code(reader->namer, sample->pid, sample->time, sample->ip, error);
        if (!code)
            return false;
        bool spins = is_spinning(reader->map, sample, code);
        if (spins && sample->kind == SAMPLE_POLL && sample->spin.poll == 0)
            note_spinning(reader, sample, code);
        if (spins || sample->kind == SAMPLE_POLL)
            continue;
        bool is_tick = sample->kind == SAMPLE_PLAIN;
        double seconds = (double)sample->cost / 1e9;
        const struct table *places = is_tick ? &reader->map->functions : &reader->map->sites;
        uint64_t key = is_tick ? function_key(code) : site_key(code);
        const void *place = table_find(places, &key);
        double *times = is_tick ? reader->trial->in_function : reader->trial->at_site;
        if (place)
            times[table_index(places, place)] += seconds;
        /* The rest of the kernel's time stays apart, as when it is not sampled. */
        if (is_tick && (place || !in_kernel)) {
            reader->trial->sampled += seconds;
            note_company(reader, sample, seconds);
        }
    }
    return true;
}

static bool read_ticks(const struct profile_map *map, struct recording *recording,
                       struct sampled_run *trial, struct error *error)
{
    struct profile_reader reader = {
        .sink = {.kinds = BIT(SAMPLE_PLAIN) | BIT(SAMPLE_MEMORY) | BIT(SAMPLE_POLL),
                 .deliver = take_samples},
        .map = map,
        .namer = namer_create(recording->machine, error),
        .trial = trial,
    };
    if (!reader.namer)
        return false;
    bool ok = recording_replay(recording, &reader.sink, error);
    namer_destroy(reader.namer);
    struct cpu_usage usage;
    recording_usage(recording, &usage);
    trial->wall = (double)usage.wall_ns / 1e9;
    trial->cpu = usage.is_known ? (double)(usage.user_ns + usage.kernel_ns) / 1e9 : trial->sampled;
    trial->tasks = 1 + recording->file->record_counts[RECORD_FORK];
    return ok;
}

bool profile_read(const struct profile_map *map, const char *path, const char *binaries,
                  struct arena *arena, struct sampled_run *trial, struct error *error)
{
    *trial = (struct sampled_run){
        .in_function = arena_array(arena, map->functions.count + 1, sizeof(double)),
        .at_site = arena_array(arena, map->sites.count + 1, sizeof(double)),
    };
    if (!trial->in_function || !trial->at_site)
        return FAIL_MEMORY(error);
    struct auxc2c_open_options options =
        AUXC2C_INIT(auxc2c_open_options, .build_id_cache = binaries);
    struct auxc2c_recording *handle = NULL;
    struct itrace itrace;
    bool ok = itrace_parse(NULL, ITRACE_FOR_REPORT, &itrace, error) &&
              handle_open(path, NULL, NULL, &options, &handle, error) &&
              handle_set_itrace(handle, &itrace, error) &&
              read_ticks(map, recording_of(handle), trial, error);
    auxc2c_close(handle);
    return ok;
}
