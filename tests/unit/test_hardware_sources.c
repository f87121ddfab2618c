/* PEBS, IBS and SPE recordings, from the file to counted samples. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "c2c/counts.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/shared.h"
#include "support/unit.h"
#include "synth/dialect.h"
#include "synth/pebs_source.h"
#include "synth/recording.h"
#include "synth/spe/cores.h"
#include "traces/plant.h"

struct tally {
    struct sample_sink sink;
    struct counts counts;
    uint64_t kinds[SAMPLE_KIND_COUNT];
    uint64_t checksum, load_cost, store_cost;
    struct sample first[FROM_COUNT];
    uint64_t transfers[TRANSFER_CERTAIN + 1];
    struct source source;
};

static uint64_t checksum_of(uint64_t time, uint64_t ip, uint64_t address, uint32_t pid,
                            uint32_t tid, uint32_t cpu)
{
    return hash_bytes((uint64_t[]){time, ip, address, pid, tid, cpu}, 48);
}

static bool add_samples(struct sample_sink *sink, const struct sample *samples, size_t count,
                        struct error *error)
{
    (void)error;
    struct tally *tally = (struct tally *)sink;
    for (const struct sample *s = samples; s < samples + count; s++) {
        tally->kinds[s->kind]++;
        if (s->kind != SAMPLE_MEMORY)
            continue;
        if (tally->kinds[SAMPLE_MEMORY] <= FROM_COUNT)
            tally->first[tally->kinds[SAMPLE_MEMORY] - 1] = *s;
        tally->transfers[sampling_transfer(&tally->source.sampling, s->flags, s->level)]++;
        counts_add_samples(&tally->counts, s->flags, s->level, s->address, 1);
        tally->checksum += checksum_of(s->time, s->ip, s->address, s->pid, s->tid, s->cpu);
        *(s->flags & SAMPLE_LOAD ? &tally->load_cost : &tally->store_cost) += s->cost;
    }
    return true;
}

static struct tally scan(const char *path, const char *letters, uint32_t kinds)
{
    struct error error;
    struct itrace itrace;
    struct tally tally = {.sink = {.kinds = kinds, .deliver = add_samples}};
    struct recording *recording =
        recording_open(path, &(struct recording_options){.workers = 1}, &error);
    assert_succeeds(recording && itrace_parse(letters, ITRACE_FOR_REPORT, &itrace, &error) &&
                        recording_set_itrace(recording, &itrace, &error),
                    &error);
    assert_int_equal(recording->sources.count, 1);
    tally.source = *recording->sources.items[0];
    assert_succeeds(recording_scan(recording, recording->sources.items[0], 1, "test",
                                   (struct sample_sink *[]){&tally.sink}, &error),
                    &error);
    recording_close(recording);
    return tally;
}

struct planted {
    uint64_t checksum, ops[3], loads_from[FROM_COUNT], locked;
};

static struct planted plant_random(const char *path, struct plant_machine machine, uint64_t count)
{
    struct planted planted = {0};
    uint64_t seed = 3;
    machine.cpus = machine.nodes = 2;
    struct plant *plant = plant_create(path, machine);
    plant_task(plant, 0, 50, 50, "app", 0);
    for (uint32_t tid = 51; tid < 54; tid++)
        plant_task(plant, 50, 50, tid, "worker", 0);
    for (uint64_t i = 0; i < count; i++) {
        struct plant_access a = {.op = random_below(&seed, machine.format == PLANT_PEBS ? 2 : 3),
                                 .origin = random_below(&seed, FROM_REMOTE_HITM + 1),
                                 .pid = 50,
                                 .tid = 50 + (uint32_t)(i / 100 % 2 * 2 + i % 2),
                                 .cpu = i % 2,
                                 .latency = 80,
                                 .time = 1000000 + 1000 * i,
                                 .ip = 0x400000 + 4 * random_below(&seed, 16),
                                 .address = 0x600000 + 8 * random_below(&seed, 64),
                                 .locked = i % 7 == 0};
        a.period = a.op == PLANT_STORE ? 1000000 : 1000;
        plant_access(plant, &a);
        planted.ops[a.op]++;
        planted.loads_from[a.origin] += a.op == PLANT_LOAD;
        if (a.op != PLANT_OTHER) {
            planted.checksum += checksum_of(a.time, a.ip, a.address, a.pid, a.tid, a.cpu);
            planted.locked += a.locked;
        }
    }
    plant_finish(plant);
    return planted;
}

static void test_every_format_gives_back_what_was_planted(void **state)
{
    static const char *const names[] = {"pebs", "ibs", "ibs", "ibs", "ibs", "spe", "spe"};
    const char *path = scratch_path(state, "perf.data");
    for (enum plant_format format = PLANT_PEBS; format <= PLANT_SPE_V2; format++) {
        struct plant_machine machine = PLANT_MACHINE(format);
        machine.buffer_size = format == PLANT_SPE ? 1001 : 4 << 20;
        machine.without_context = format == PLANT_SPE_V2;
        machine.midr = format == PLANT_SPE ? 0x413fd0c1 : 0x410fd4f0;
        struct planted planted = plant_random(path, machine, 40000);
        struct tally tally = scan(path, NULL, BIT(SAMPLE_MEMORY));
        const uint64_t *of = tally.counts.of;
        bool sees = format != PLANT_IBS_ZEN3, is_spe = format >= PLANT_SPE;
        assert_string_equal(tally.source.name, names[format]);
        assert_int_equal(sampling_sees_snoops(&tally.source.sampling), sees);
        assert_true(tally.source.job_count > 2);
        assert_int_equal(tally.sink.counts.decode_errors, 0);
        assert_int_equal(of[COUNT_LOADS], planted.ops[PLANT_LOAD]);
        assert_int_equal(of[COUNT_STORES], planted.ops[PLANT_STORE]);
        assert_int_equal(of[COUNT_LOCKED], planted.locked);
        assert_int_equal(of[is_spe ? COUNT_PEER_LOCAL : COUNT_HITM_LOCAL],
                         sees * planted.loads_from[FROM_HITM]);
        assert_int_equal(of[is_spe ? COUNT_PEER_REMOTE : COUNT_HITM_REMOTE],
                         (sees && format != PLANT_IBS_ZEN2) * planted.loads_from[FROM_REMOTE_HITM]);
        assert_int_equal(of[COUNT_DRAM_REMOTE], 0);
        assert_int_equal(tally.checksum, planted.checksum);
        if (format == PLANT_PEBS)
            assert_in_range(tally.store_cost, 1, tally.load_cost);
    }
}

static struct tally scan_each_origin(const char *path, struct plant_machine machine,
                                     enum plant_op op)
{
    struct plant *plant = plant_create(path, machine);
    for (enum plant_origin origin = 0; origin < FROM_COUNT; origin++)
        plant_access(plant, &(struct plant_access){op, origin, 50, 50, .latency = 200,
                                                   .time = 1000 + origin, .address = 64});
    plant_finish(plant);
    return scan(path, NULL, BIT(SAMPLE_MEMORY));
}

/* A sign for each origin: unknown, no transfer, possible or certain. */
static void assert_transfers(const struct tally *tally, const char *wanted)
{
    char signs[FROM_COUNT + 1] = "";
    for (size_t i = 0; i < FROM_COUNT; i++)
        signs[i] = " .?!"[sampling_transfer(&tally->source.sampling, tally->first[i].flags,
                                            tally->first[i].level)];
    assert_string_equal(signs, wanted);
}

static void test_what_each_origin_proves_on_each_cpu(void **state)
{
    /* L1, L2, LLC, DRAM; HITM; remote HITM and DRAM; own LLC; another group, modified and owned. */
    static const struct {
        enum plant_format format;
        uint64_t midr;
        const char *loads, *stores;
    } cpus[] = {
        {PLANT_PEBS, 0, "....!!..!.", ".?????????"},
        {PLANT_IBS_ZEN2, 0, "..?.??.???", "..????????"},
        {PLANT_IBS_ZEN3, 0, "..?.??.???", "..????????"},
        {PLANT_IBS_ZEN4, 0, "..?.?!.?!!", "..????????"},
        {PLANT_IBS_ZEN5, 0, "..?.?!.?!!", "..????????"},
        {PLANT_SPE, 0x413fd0c1, "....!??.!!", "          "},    /* Neoverse N1 */
        {PLANT_SPE_V2, 0x410fd850, "..?.!?????", "          "}, /* Cortex-X925 */
        {PLANT_SPE_V2, 0x510f0010, ".?????????", ".?????????"}, /* not known */
    };
    const char *path = scratch_path(state, "perf.data");
    for (size_t i = 0; i < 2 * COUNT_OF(cpus); i++) {
        struct plant_machine machine = PLANT_MACHINE(cpus[i / 2].format);
        machine.midr = cpus[i / 2].midr;
        machine.kernel = i % 2 ? 601 : 612;
        struct tally tally = scan_each_origin(path, machine, PLANT_LOAD);
        assert_transfers(&tally, cpus[i / 2].loads);
        for (enum plant_origin origin = 0; origin < FROM_COUNT; origin++)
            assert_int_equal(!!(tally.first[origin].flags & SAMPLE_REMOTE),
                             origin == FROM_REMOTE_HITM || origin == FROM_REMOTE_DRAM);
        assert_int_equal(tally.source.sampling.hides_updates, !strcmp(tally.source.name, "ibs"));
        assert_false(tally.source.sampling.omits_llc_hits);
        tally = scan_each_origin(path, machine, PLANT_STORE);
        assert_transfers(&tally, cpus[i / 2].stores);
    }
}

static void test_an_ibs_store_without_a_level_costs_a_miss(void **state)
{
    (void)state;
    struct plant_access store = {.op = PLANT_STORE, .origin = FROM_GROUP_HITM};
    uint64_t word = plant_data_source(&PLANT_MACHINE(PLANT_IBS_ZEN4), &store);
    assert_int_equal(dialect_classify(DIALECT_ZEN4, word).assumed_latency, CYCLES_MISS);
}

static void test_hip12_flags_its_own_modified_lines(void **state)
{
    (void)state;
    struct sampling sampling = {0};
    enum dialect dialect = dialect_of_midr(0x480fd060);
    dialect_describe(dialect, &sampling);
    /* A peer's, in its L2 and in another cluster; then in the L3 and in the core's own L2. */
    static const uint16_t sources[] = {1, 5, 3, 17};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct access_class class = dialect_classify(
            dialect,
            spe_data_source((struct spe_access){.source = sources[i], .dialect = dialect}));
        assert_true(class.flags & SAMPLE_HITM);
        assert_int_equal(sampling_transfer(&sampling, class.flags, class.level),
                         i < 2 ? TRANSFER_CERTAIN : TRANSFER_POSSIBLE);
    }
}

static void test_zen5_latency_filter_hides_the_l3(void **state)
{
    struct plant_machine machine = PLANT_MACHINE(PLANT_IBS_ZEN5);
    machine.least_latency = 128;
    struct tally tally = scan_each_origin(scratch_path(state, "perf.data"), machine, PLANT_LOAD);
    assert_int_equal(tally.kinds[SAMPLE_MEMORY], 5);
    assert_true(tally.source.sampling.omits_llc_hits);
}

static void test_spe_in_a_pid_namespace_goes_by_switch_records(void **state)
{
    const char *path = scratch_path(state, "perf.data");
    struct plant_machine machine = PLANT_MACHINE(PLANT_SPE);
    /* With 1, each of the host's ids is also that of some thread in the namespace. */
    for (unsigned i = 0; i < 2; i++) {
        machine.host_ids = i ? 70000 : 1;
        struct planted planted = plant_random(path, machine, 4000);
        assert_int_equal(scan(path, NULL, BIT(SAMPLE_MEMORY)).checksum, planted.checksum);
    }
}

static void test_spe_letters(void **state)
{
    const char *path = scratch_path(state, "perf.data");
    struct planted planted = plant_random(path, PLANT_MACHINE(PLANT_SPE), 40000);
    uint64_t accesses = planted.ops[PLANT_LOAD] + planted.ops[PLANT_STORE];
    assert_int_equal(scan(path, "Mfmt", BIT(SAMPLE_MEMORY)).kinds[SAMPLE_MEMORY], accesses);
    assert_int_equal(scan(path, "fm", BIT(SAMPLE_MEMORY)).kinds[SAMPLE_MEMORY], accesses);
    struct tally tally = scan(path, "tbi1000i", UINT32_MAX);
    assert_int_equal(tally.kinds[SAMPLE_MEMORY], 0);
    assert_int_equal(tally.kinds[SAMPLE_CACHE_EVENT], accesses);
    assert_int_equal(tally.kinds[SAMPLE_BRANCH], planted.ops[PLANT_OTHER]);
    assert_int_equal(tally.kinds[SAMPLE_INSTRUCTION], 40);
}

static void test_unknown_spe_core_cannot_see_contention(void **state)
{
    const char *path = scratch_path(state, "perf.data");
    struct plant_machine machine = PLANT_MACHINE(PLANT_SPE_V2);
    machine.midr = 0x510f0010;
    struct planted planted = plant_random(path, machine, 1000);
    struct tally tally = scan(path, NULL, BIT(SAMPLE_MEMORY));
    assert_false(sampling_sees_snoops(&tally.source.sampling));
    assert_int_equal(tally.counts.of[COUNT_LOAD_L1], planted.loads_from[FROM_L1]);
}

static uint64_t figure(const char *report, const char *label)
{
    const char *row = strstr(report, label);
    assert_non_null(row);
    return strtoull(strchr(row, ':') + 1, NULL, 10);
}

static void test_perf_agrees(void **state)
{
    static const enum plant_format formats[] = {PLANT_PEBS, PLANT_IBS_ZEN4, PLANT_SPE};
    const char *path = scratch_path(state, "perf.data");
    if (system("perf version >/dev/null 2>&1") != 0)
        skip_because("not installed: perf");
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        char command[1024], report[8192] = {0};
        plant_random(path, PLANT_MACHINE(formats[i]), 2000);
        snprintf(command, sizeof command, "perf c2c report --stats -i '%s' 2>&1", path);
        FILE *perf = popen(command, "r");
        assert_non_null(perf);
        assert_true(fread(report, 1, sizeof report - 1, perf) > 0);
        pclose(perf);
        struct counts ours = scan(path, NULL, BIT(SAMPLE_MEMORY)).counts;
        assert_int_equal(figure(report, "Load Operations"), ours.of[COUNT_LOADS]);
        assert_int_equal(figure(report, "  Store Operations"), ours.of[COUNT_STORES]);
        assert_int_equal(figure(report, "Load L1D hit"), ours.of[COUNT_LOAD_L1]);
        assert_int_equal(figure(report, "Load Local HITM"), ours.of[COUNT_HITM_LOCAL]);
        assert_int_equal(figure(report, "Load Remote HITM"), ours.of[COUNT_HITM_REMOTE]);
        assert_int_equal(figure(report, "Load HIT Local Peer"), ours.of[COUNT_PEER_LOCAL]);
        assert_int_equal(figure(report, "Load Local DRAM"), ours.of[COUNT_DRAM_LOCAL]);
    }
}

static void test_real_pebs_recording(void **state)
{
    (void)state;
    char path[PATH_MAX];
    shared_path("traces/pebs/c2c-coffeelake.data", path);
    struct tally tally = scan(path, NULL, BIT(SAMPLE_MEMORY));
    assert_int_equal(tally.counts.of[COUNT_LOADS], 1186);
    assert_int_equal(tally.counts.of[COUNT_STORES], 3889);
    assert_int_equal(tally.counts.of[COUNT_LOCKED], 371);
    assert_int_equal(tally.counts.of[COUNT_HITM_LOCAL], 124);
    assert_int_equal(tally.counts.of[COUNT_HITM_REMOTE], 0);
    assert_true(sampling_sees_snoops(&tally.source.sampling) &&
                tally.source.sampling.latency_is_filtered);
    assert_in_range(tally.store_cost, 1, tally.load_cost);
}

static void test_real_ibs_recording(void **state)
{
    (void)state;
    char path[PATH_MAX];
    shared_path("traces/ibs/c2c_seqlock.data", path);
    struct tally tally = scan(path, NULL, BIT(SAMPLE_MEMORY));
    assert_int_equal(tally.counts.of[COUNT_LOADS], 330);
    assert_int_equal(tally.counts.of[COUNT_STORES], 101);
    assert_int_equal(tally.counts.of[COUNT_HITM_LOCAL], 3);
    /* Three loads came from another core group, one without HITM. The third HITM is the L3's. */
    assert_int_equal(tally.transfers[TRANSFER_CERTAIN], 3);
}

static void test_planted_zen4_words_are_those_of_the_real_recording(void **state)
{
    (void)state;
    static const struct {
        struct plant_access access;
        uint64_t word;
    } cases[] = {
        {{.origin = FROM_L2}, 0x429080442},
        {{.origin = FROM_OWN_LLC}, 0x629800842},
        {{.origin = FROM_GROUP_HITM}, 0x83629808042},
        {{.origin = FROM_GROUP_OWNED}, 0x83629088042},
        {{.origin = FROM_DRAM}, 0x1a29081042},
        {{.op = PLANT_STORE, .origin = FROM_GROUP_HITM}, 0x1e29080024},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(plant_data_source(&PLANT_MACHINE(PLANT_IBS_ZEN4), &cases[i].access),
                         cases[i].word);
}

static void test_sources_that_perf_miscounts(void **state)
{
    (void)state;
    const uint64_t amd = SOURCE_LOAD | SOURCE_HIT | SOURCE_REMOTE_CACHE | SOURCE_HITM |
                         SOURCE_NUMBER(NUMBER_ANY_CACHE) | SOURCE_HOPS(HOPS_SAME_NODE);
    const struct {
        uint64_t word;
        unsigned flags, level;
    } cases[] = {
        {pebs_data_source(PEBS_SKYLAKE, 0xd, false), SAMPLE_HITM | SAMPLE_REMOTE, LEVEL_LLC},
        {pebs_data_source(PEBS_SKYLAKE, 0xc, false), SAMPLE_SNOOP_HIT | SAMPLE_REMOTE, LEVEL_LLC},
        {pebs_data_source(PEBS_SANDY_BRIDGE, 0xb, false), SAMPLE_SNOOP_HIT | SAMPLE_REMOTE,
         LEVEL_DRAM},
        {pebs_data_source(PEBS_LION_COVE, 0xf, false), SAMPLE_HITM, LEVEL_LLC},
        {pebs_data_source(PEBS_GRACEMONT, 0x16, false), SAMPLE_HITM | SAMPLE_LOCKED, LEVEL_LLC},
        {amd | SOURCE_L3, SAMPLE_HITM, LEVEL_LLC},
        {amd | SOURCE_REMOTE, SAMPLE_HITM, LEVEL_LLC},
        {SOURCE_LOAD | SOURCE_NUMBER(NUMBER_L2) | SOURCE_HITM, SAMPLE_HITM, LEVEL_L2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct access_class class = data_source_classify(cases[i].word);
        assert_int_equal(class.flags, cases[i].flags | SAMPLE_LOAD);
        assert_int_equal(class.level, cases[i].level);
    }
}

/* The texts are what perf script 6.1 prints for these words. */
static void test_data_source_text(void **state)
{
    (void)state;
    static const struct {
        uint64_t word;
        const char *text;
    } cases[] = {
        {0x1066a800842, "|OP LOAD|LVL L3 or L3 hit|SNP HitM|TLB L1 or L2 hit|LCK Yes|BLK  N/A"},
        {0x8162a088842,
         "|OP LOAD|LVL core, same node Any cache hit|SNP N/A|TLB L1 hit|LCK Yes|BLK  N/A"},
        {0xbe88000022, "|OP LOAD|LVL Remote N/A or N/A|SNP Peer|TLB Walker hit|LCK No|BLK  N/A"},
        {0x1e88080024, "|OP STORE|LVL N/A or N/A|SNP N/A|TLB Walker hit|LCK No|BLK  N/A"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        data_source_format(&text, cases[i].word);
        assert_string_equal(buffer_text(&text), cases[i].text);
        buffer_free(&text);
    }
}

static void test_spe_damage_and_gaps_are_counted(void **state)
{
    const char *path = scratch_path(state, "perf.data");
    const uint64_t marker = 0x00007fabcdef1230;
    struct plant *plant = plant_create(path, PLANT_MACHINE(PLANT_SPE));
    plant_sideband(plant, (struct sideband_record){.type = RECORD_AUX,
                                                   .aux = {.flags = PERF_AUX_FLAG_TRUNCATED}});
    for (uint64_t i = 0; i < 10; i++)
        plant_access(plant, &(struct plant_access){.time = 1 + i, .address = i == 4 ? marker : 8});
    plant_finish(plant);

    uint8_t bytes[16384];
    FILE *file = fopen(path, "r+");
    assert_non_null(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    const uint8_t *payload = memmem(bytes, size, &marker, sizeof marker);
    assert_non_null(payload);
    assert_int_equal(fseek(file, payload - bytes - 1, SEEK_SET), 0);
    fputc(0xff, file);
    assert_int_equal(fclose(file), 0);

    struct tally tally = scan(path, "Me", UINT32_MAX);
    assert_int_equal(tally.kinds[SAMPLE_MEMORY], 9);
    assert_int_equal(tally.kinds[SAMPLE_ERROR], 2);
    assert_int_equal(tally.sink.counts.decode_errors, 1);
    assert_int_equal(tally.sink.counts.lost, 1);
    assert_int_equal(scan(path, "e-l", UINT32_MAX).kinds[SAMPLE_ERROR], 1);
}

#define WITH_SCRATCH(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SCRATCH(test_every_format_gives_back_what_was_planted),
        WITH_SCRATCH(test_what_each_origin_proves_on_each_cpu),
        cmocka_unit_test(test_an_ibs_store_without_a_level_costs_a_miss),
        cmocka_unit_test(test_hip12_flags_its_own_modified_lines),
        WITH_SCRATCH(test_zen5_latency_filter_hides_the_l3),
        WITH_SCRATCH(test_spe_in_a_pid_namespace_goes_by_switch_records),
        WITH_SCRATCH(test_spe_letters),
        WITH_SCRATCH(test_unknown_spe_core_cannot_see_contention),
        WITH_SCRATCH(test_spe_damage_and_gaps_are_counted),
        WITH_SCRATCH(test_perf_agrees),
        cmocka_unit_test(test_data_source_text),
        cmocka_unit_test(test_real_pebs_recording),
        cmocka_unit_test(test_real_ibs_recording),
        cmocka_unit_test(test_planted_zen4_words_are_those_of_the_real_recording),
        cmocka_unit_test(test_sources_that_perf_miscounts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
