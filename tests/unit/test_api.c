/* The public API, used as another program would. */
#include <stdlib.h>

#include "auxc2c/auxc2c.h"
#include "perfdata/writer.h"
#include "support/scratch.h"
#include "support/unit.h"

enum {
    TOY_KIND = 77,
    TOY_RECORDS = 200,
    TOY_LINE = 0x5000,
};

/* A trace format of our own: each record is a time and the address of a store. */
static const char *write_toy_trace(void **state)
{
    struct error error;
    const char *path = scratch_path(state, "toy.data");
    struct perf_writer *writer = perf_writer_create(path, &(struct perf_writer_options){0}, &error);
    assert_succeeds(writer, &error);
    uint64_t id = 1;
    struct perf_event event = {.attr = {.type = 9, .sample_type = PERF_SAMPLE_TID}, .name = "toy"};
    event.ids.items = &id;
    event.ids.count = 1;
    uint32_t info[2] = {TOY_KIND, 0};
    assert_succeeds(perf_writer_add_event(writer, &event, &error), &error);
    assert_succeeds(
        perf_writer_user_record(writer, RECORD_AUXTRACE_INFO, info, sizeof info, &error), &error);
    for (uint32_t cpu = 0; cpu < 2; cpu++) {
        uint64_t trace[TOY_RECORDS][2];
        for (uint64_t i = 0; i < TOY_RECORDS; i++) {
            trace[i][0] = 1000 * (2 * i + cpu + 1);
            trace[i][1] = TOY_LINE + 8 * cpu;
        }
        struct aux_buffer buffer = {
            .queue = cpu, .tid = 10 + cpu, .cpu = cpu, .size = sizeof trace};
        assert_succeeds(perf_writer_aux(writer, &buffer, trace, &error), &error);
    }
    assert_succeeds(perf_writer_finish(writer, &(struct perf_features){0}, &error), &error);
    perf_writer_destroy(writer);
    return path;
}

static int decode_toy(void *context, const struct auxc2c_aux_buffer *buffer,
                      struct auxc2c_emitter *emitter)
{
    (void)context;
    for (size_t at = 0; at + 16 <= buffer->byte_count; at += 16) {
        struct auxc2c_sample sample =
            AUXC2C_INIT(auxc2c_sample, .flags = AUXC2C_STORE, .time = load_u64(buffer->bytes + at),
                        .address = load_u64(buffer->bytes + at + 8), .pid = 10, .tid = buffer->tid,
                        .cpu = buffer->cpu, .access_size = 8);
        if (auxc2c_emit(emitter, &sample) != AUXC2C_OK)
            return 1;
    }
    return 0;
}

static struct auxc2c_recording *open_toy(void **state)
{
    struct auxc2c_recording *recording;
    struct auxc2c_decoder decoder =
        AUXC2C_INIT(auxc2c_decoder, .name = "toy", .aux_kind = TOY_KIND, .decode = decode_toy);
    assert_int_equal(auxc2c_open(write_toy_trace(state), NULL, &recording, NULL), AUXC2C_OK);
    assert_int_equal(auxc2c_add_decoder(recording, &decoder, NULL), AUXC2C_OK);
    return recording;
}

static void a_decoder_of_ones_own_feeds_the_analysis(void **state)
{
    struct auxc2c_recording *recording = open_toy(state);
    struct auxc2c_analysis *analysis;
    assert_int_equal(auxc2c_analyze(recording, NULL, &analysis, NULL), AUXC2C_OK);

    struct auxc2c_summary summary = {.size = sizeof summary};
    assert_int_equal(auxc2c_get_summary(analysis, &summary), AUXC2C_OK);
    assert_string_equal(summary.source, "toy");
    assert_int_equal(summary.stores, 2 * TOY_RECORDS);
    assert_int_equal(summary.finding_count, 1);
    assert_int_equal(summary.warning_count, 0);

    struct auxc2c_line line = {.size = sizeof line};
    assert_int_equal(auxc2c_get_line(analysis, 0, 0, &line), AUXC2C_OK);
    assert_int_equal(line.address, TOY_LINE);
    assert_string_equal(auxc2c_verdict_name(line.verdict), "false-sharing");
    struct auxc2c_access access = {.size = sizeof access};
    assert_int_equal(auxc2c_get_access(analysis, 0, 0, 1, &access), AUXC2C_OK);
    assert_int_equal(access.offset, 8);
    assert_int_equal(access.tids[0], 11);
    assert_int_equal(auxc2c_get_access(analysis, 0, 0, 2, &access), AUXC2C_BAD_ARGUMENT);
    assert_int_equal(auxc2c_get_line(analysis, 1, 0, &line), AUXC2C_BAD_ARGUMENT);
    auxc2c_analysis_free(analysis);
    auxc2c_close(recording);
}

static int expect_in_order(void *context, const struct auxc2c_sample *sample)
{
    uint64_t *seen = context;
    assert_int_equal(sample->time, 1000 * ++*seen);
    assert_string_equal(sample->event, "toy");
    return *seen == 300;
}

static void samples_come_in_order_until_cancelled(void **state)
{
    struct auxc2c_recording *recording = open_toy(state);
    uint64_t seen = 0;
    assert_int_equal(auxc2c_read_samples(recording, expect_in_order, &seen, NULL),
                     AUXC2C_CANCELLED);
    assert_int_equal(seen, 300);
    auxc2c_close(recording);
}

static void structs_may_be_shorter_or_longer(void **state)
{
    struct auxc2c_recording *recording = open_toy(state);
    struct auxc2c_analysis *analysis;
    struct {
        struct auxc2c_analyze_options known;
        uint64_t future;
    } longer = {.known = {.size = sizeof longer}, .future = 1};
    assert_int_equal(auxc2c_analyze(recording, &longer.known, &analysis, NULL), AUXC2C_UNSUPPORTED);
    longer.future = 0;
    assert_int_equal(auxc2c_analyze(recording, &longer.known, &analysis, NULL), AUXC2C_OK);
    auxc2c_analysis_free(analysis);

    /* What lies past a short struct must be neither read nor written. */
    struct auxc2c_analyze_options shorter;
    memset(&shorter, 0xff, sizeof shorter);
    shorter.size = offsetof(struct auxc2c_analyze_options, coalesce);
    shorter.line_size = 128;
    assert_int_equal(auxc2c_analyze(recording, &shorter, &analysis, NULL), AUXC2C_OK);
    struct auxc2c_summary summary = {.size = offsetof(struct auxc2c_summary, samples),
                                     .samples = 7};
    assert_int_equal(auxc2c_get_summary(analysis, &summary), AUXC2C_OK);
    assert_int_equal(summary.line_size, 128);
    assert_int_equal(summary.samples, 7);
    auxc2c_analysis_free(analysis);

    struct auxc2c_error error = {.size = offsetof(struct auxc2c_error, message) + 4};
    error.message[4] = '!';
    shorter.size = 0;
    assert_int_equal(auxc2c_analyze(recording, &shorter, &analysis, &error), AUXC2C_BAD_ARGUMENT);
    assert_int_equal(strlen(error.message), 3);
    assert_int_equal(error.message[4], '!');
    auxc2c_close(recording);
}

static int cancel(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return strcmp(stage, context) == 0;
}

static void failures_have_a_status_and_a_message(void **state)
{
    struct auxc2c_error error = {.size = sizeof error};
    struct auxc2c_recording *recording;
    assert_int_not_equal(auxc2c_open(scratch_path(state, "absent"), NULL, &recording, &error),
                         AUXC2C_OK);
    assert_null(recording);
    assert_non_null(strstr(error.message, "absent"));

    char stage[] = "Reading samples";
    struct auxc2c_open_options options =
        AUXC2C_INIT(auxc2c_open_options, .progress = cancel, .progress_context = stage);
    struct auxc2c_decoder decoder =
        AUXC2C_INIT(auxc2c_decoder, .name = "toy", .aux_kind = TOY_KIND, .decode = decode_toy);
    struct auxc2c_analysis *analysis;
    assert_int_equal(auxc2c_open(write_toy_trace(state), &options, &recording, &error), AUXC2C_OK);
    assert_int_equal(auxc2c_set_itrace(recording, "M?", 0, &error), AUXC2C_BAD_ARGUMENT);
    assert_int_equal(auxc2c_set_itrace(recording, "M", 0, &error), AUXC2C_OK);
    assert_int_equal(auxc2c_add_decoder(recording, &decoder, &error), AUXC2C_OK);
    assert_int_equal(auxc2c_analyze(recording, NULL, &analysis, &error), AUXC2C_CANCELLED);
    assert_null(analysis);
    auxc2c_close(recording);
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_decoder_of_ones_own_feeds_the_analysis),
        IN_SCRATCH(samples_come_in_order_until_cancelled),
        IN_SCRATCH(structs_may_be_shorter_or_longer),
        IN_SCRATCH(failures_have_a_status_and_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
