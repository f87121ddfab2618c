#include <stdlib.h>
#include <sys/stat.h>

#include "perfdata/records.h"
#include "perfdata/writer.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/unit.h"

static struct perf_writer *start_file(const char *path, int compression, uint64_t extra_fields)
{
    struct error error;
    struct perf_writer *writer =
        perf_writer_create(path, &(struct perf_writer_options){compression}, &error);
    assert_succeeds(writer, &error);
    for (uint32_t i = 0; i < 2; i++) {
        uint64_t id = i ? UINT64_C(1) << 40 : 7;
        struct perf_event event = {.attr = {.sample_type = PERF_SAMPLE_IDENTIFIER |
                                                           PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                           extra_fields,
                                            .flags = ATTR_SAMPLE_ID_ALL},
                                   .name = i ? "stores" : "loads",
                                   .ids = {&id, 1},
                                   .group_leader = i};
        assert_succeeds(perf_writer_add_event(writer, &event, &error), &error);
    }
    return writer;
}

static struct perf_file *finish_and_open(struct perf_writer *writer, const char *path,
                                         const struct perf_features *features)
{
    struct error error;
    struct warnings warnings = WARNINGS_EMPTY;
    assert_succeeds(perf_writer_finish(writer, features, &error), &error);
    perf_writer_destroy(writer);
    struct perf_file *file = perf_file_open(path, NULL, &warnings, &error);
    assert_succeeds(file, &error);
    assert_int_equal(warnings.list.count, 0);
    warnings_free(&warnings);
    return file;
}

static void any_set_of_fields_survives_encoding(void **state)
{
    (void)state;
    uint64_t seed = 1, words[64];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = i + 2;
    const uint8_t *bytes = (const uint8_t *)words;
    struct perf_sample parsed, sample = {.ip = 1,
                                         .time = 2,
                                         .weight = 3,
                                         .physical = 4,
                                         .code_page_size = 5,
                                         .counters = {bytes, 16},
                                         .callchain = {bytes, 3},
                                         .branches = {bytes, 6},
                                         .user_registers = {0x13, bytes, 2},
                                         .interrupt_registers = {0x3, bytes, 2},
                                         .raw = {bytes, 12},
                                         .user_stack = {bytes, 24},
                                         .aux = {bytes, 16}};
    for (int trial = 0; trial < 2000; trial++) {
        struct perf_event event = {.attr = {.sample_type = random_below(&seed, BIT(25)),
                                            .read_format = random_below(&seed, 32),
                                            .branch_sample_type = random_below(&seed, BIT(20)),
                                            .sample_regs_user = 0x13,
                                            .sample_regs_intr = 0x3}};
        struct buffer first = {0}, second = {0};
        perf_sample_encode(&event.attr, 0, &sample, &first);
        struct perf_record record = {(uint8_t *)first.bytes, RECORD_SAMPLE, 0,
                                     (uint16_t)first.size};
        assert_true(perf_sample_parse(&event, &record, &parsed));
        perf_sample_encode(&event.attr, 0, &parsed, &second);
        assert_int_equal(first.size, second.size);
        assert_memory_equal(first.bytes, second.bytes, first.size);
        struct sample_layout layout = perf_sample_layout(&event.attr);
        if (layout.physical)
            assert_int_equal(load_u64(record.bytes + layout.physical), 4);
        record.size--;
        assert_false(perf_sample_parse(&event, &record, &parsed));
        buffer_free(&first);
        buffer_free(&second);
    }
}

static void features_sideband_and_parts_come_back(void **state)
{
    struct error error;
    const char *path = scratch_path(state, "perf.data");
    struct perf_writer *writer = start_file(path, 0, 0);
    for (uint32_t i = 0; i < 4; i++) {
        struct sideband_record comm = {
            .type = RECORD_COMM, .pid = 1, .tid = i, .time = 10 - i / 2, .comm = "worker"};
        assert_succeeds(perf_writer_sideband(writer, &comm, &error), &error);
    }
    assert_succeeds(perf_writer_add_part(writer, PART_HEAP, 3, "abc", 3, &error), &error);
    assert_succeeds(perf_writer_add_part(writer, PART_RECORDER, 1, "source=timer\n", 13, &error),
                    &error);
    struct cpu_place cpus[] = {{0, 0, 0}, {0, 0, 0}, {4, 1, 1}};
    struct memory_range memory[] = {{0, 3 << 20, 0}, {4 << 20, 200 << 20, 4}};
    struct perf_features features = {
        .arch = ARCH_AARCH64, .line_size = 128, .cpus = {cpus, 3}, .memory = {memory, 2}};
    struct perf_file *file = finish_and_open(writer, path, &features);

    assert_int_equal(file->features.arch, ARCH_AARCH64);
    assert_int_equal(file->features.line_size, 128);
    assert_int_equal(file->features.cpus.count, 3);
    assert_memory_equal(file->features.cpus.items, cpus, sizeof cpus);
    assert_int_equal(file->features.memory.count, 2);
    assert_int_equal(file->features.memory.items[1].end, 200 << 20);
    assert_string_equal(file->events.items[1].name, "stores");
    assert_int_equal(file->events.items[1].attr.size, 64);
    for (uint32_t i = 0; i < 4; i++) /* by time, ties in file order */
        assert_int_equal(file->sideband.items[i].tid, i ^ 2);
    assert_string_equal(perf_file_recorder_value(file, "source"), "timer");
    const struct own_part *part = perf_file_part(file, PART_HEAP, NULL);
    char text[4] = "";
    assert_succeeds(perf_file_read_part(file, part, 0, text, 3, &error), &error);
    assert_string_equal(text, "abc");
    assert_false(perf_file_read_part(file, part, 1, text, 3, &error));
    assert_null(perf_file_part(file, PART_HEAP, part));
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    perf_file_close(file);
}

static bool check_next_time(void *context, const struct perf_record *record, uint32_t stream,
                            uint64_t position, struct error *error)
{
    (void)stream, (void)position, (void)error;
    if (record->type == RECORD_SAMPLE)
        assert_int_equal(load_u64(record->bytes + 24), ++*(uint64_t *)context);
    return true;
}

/* Payloads that look like records mislead the workers that guess where a segment begins. */
static void check_big_file(const char *path, int compression)
{
    enum {
        SAMPLES = 24000,
        DECOY_WORDS = 8192
    };
    struct error error;
    struct perf_writer *writer = start_file(path, compression, PERF_SAMPLE_RAW);
    uint64_t seed = 2, decoy[DECOY_WORDS], buffers = 0, seen = 0;
    for (size_t i = 0; i < DECOY_WORDS; i++)
        decoy[i] = RECORD_SAMPLE | UINT64_C(8) << 48;
    struct event_attr attr = {.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
                                             PERF_SAMPLE_TIME | PERF_SAMPLE_RAW};
    struct buffer bytes = {0};
    for (uint64_t time = 1; time <= SAMPLES; time++) {
        struct perf_sample sample = {.id = time % 3 ? 7 : UINT64_C(1) << 40,
                                     .time = time,
                                     .raw = {(uint8_t *)decoy, random_below(&seed, 1200)}};
        buffer_truncate(&bytes, 0);
        perf_sample_encode(&attr, 0, &sample, &bytes);
        assert_succeeds(perf_writer_records(writer, bytes.bytes, bytes.size, &error), &error);
        if (random_below(&seed, 200) == 0) {
            struct aux_buffer buffer = {.size = sizeof decoy, .offset = buffers++};
            assert_succeeds(perf_writer_aux(writer, &buffer, decoy, &error), &error);
        }
    }
    buffer_free(&bytes);
    struct perf_file *file = finish_and_open(writer, path, NULL);
    assert_int_equal(file->is_compressed, compression != 0);
    assert_int_equal(file->record_counts[RECORD_SAMPLE], SAMPLES);
    assert_int_equal(file->events.items[1].sample_count, SAMPLES / 3);
    assert_int_equal(file->aux_buffers.count, buffers);
    assert_int_equal(file->first_time, 1);
    assert_int_equal(file->last_time, SAMPLES);
    assert_succeeds(perf_file_visit(file, check_next_time, &seen, &error), &error);
    assert_int_equal(seen, SAMPLES);
    perf_file_close(file);
}

static void a_big_file_is_indexed_exactly(void **state)
{
    check_big_file(scratch_path(state, "plain"), 0);
    check_big_file(scratch_path(state, "packed"), 1);
}

static void a_full_disk_is_reported(void **state)
{
    (void)state;
    struct error error;
    struct perf_writer *writer = start_file("/dev/full", 0, 0);
    assert_false(perf_writer_finish(writer, NULL, &error));
    assert_non_null(strstr(error.message, "/dev/full"));
    perf_writer_destroy(writer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_set_of_fields_survives_encoding),
        cmocka_unit_test_setup_teardown(features_sideband_and_parts_come_back, scratch_setup,
                                        scratch_teardown),
        cmocka_unit_test_setup_teardown(a_big_file_is_indexed_exactly, scratch_setup,
                                        scratch_teardown),
        cmocka_unit_test(a_full_disk_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
