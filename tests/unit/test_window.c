/* The window of `top`: which slices it keeps, and what a file made of them still knows. */
#include <unistd.h>

#include "base/files.h"
#include "collect/live/window.h"
#include "support/unit.h"
#include "symbols/machine.h"

#define SECOND UINT64_C(1000000000)

enum {
    ADDRESS = 0x10000,
};

struct rig {
    struct event_plan plan;
    struct perf_writer *writer;
    struct slice_window window;
    uint64_t time;
    /* The file that was last made. */
    struct perf_file *file;
    struct machine *machine;
};

static struct perf_writer *new_writer(const struct rig *rig)
{
    struct error error;
    struct perf_writer *writer = perf_writer_create(NULL, NULL, &error);
    struct perf_event event = {.attr = rig->plan.events.items[0].attr};
    assert_succeeds(writer && perf_writer_add_event(writer, &event, &error), &error);
    return writer;
}

static int set_up(void **state)
{
    struct rig *rig = *state = test_calloc(1, sizeof *rig);
    struct planned_event event = {
        .attr = {.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                 .flags = ATTR_SAMPLE_ID_ALL},
        .tracks = true};
    assert_true(VEC_PUSH(&rig->plan.events, event));
    rig->writer = new_writer(rig);
    rig->window.plan = &rig->plan;
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    if (rig->machine)
        machine_destroy(rig->machine);
    perf_file_close(rig->file);
    window_free(&rig->window);
    perf_writer_destroy(rig->writer);
    VEC_FREE(&rig->plan.events);
    test_free(rig);
    return 0;
}

static void write_sideband(struct rig *rig, uint32_t pid, struct sideband_record record)
{
    struct error error;
    record.pid = record.tid = pid;
    record.time = ++rig->time;
    assert_succeeds(perf_writer_sideband(rig->writer, &record, &error), &error);
}

static void start_process(struct rig *rig, uint32_t pid, uint32_t parent, const char *mapped)
{
    write_sideband(rig, pid,
                   (struct sideband_record){.type = RECORD_FORK, .task = {parent, parent}});
    struct mmap_record mapping = {.start = ADDRESS, .length = 4096, .path = mapped};
    if (mapped)
        write_sideband(rig, pid, (struct sideband_record){.type = RECORD_MMAP, .mmap = mapping});
}

static void end_process(struct rig *rig, uint32_t pid)
{
    write_sideband(rig, pid, (struct sideband_record){.type = RECORD_EXIT});
}

static void take_samples(struct rig *rig, uint32_t pid, unsigned count)
{
    struct error error;
    struct buffer records = {0};
    while (count--)
        perf_sample_encode(&rig->plan.events.items[0].attr, PERF_RECORD_MISC_USER,
                           &(struct perf_sample){.pid = pid, .tid = pid, .time = ++rig->time},
                           &records);
    assert_succeeds(perf_writer_records(rig->writer, records.bytes, records.size, &error), &error);
    buffer_free(&records);
}

static void note_names(struct rig *rig, const char *text)
{
    struct error error;
    assert_succeeds(perf_writer_note_part(rig->writer, PART_RUNTIME_NAMES, RUNTIME_NAMES_VERSION,
                                          text, strlen(text), &error),
                    &error);
}

static void cut(struct rig *rig, bool starts_afresh)
{
    struct error error;
    struct buffer records = {0}, parts = {0};
    assert_succeeds(perf_writer_take(rig->writer, &records, &parts, &error), &error);
    if (starts_afresh)
        assert_true(window_start_afresh(&rig->window, &parts, &records));
    else
        assert_true(window_add(&rig->window, &records, (struct usage_part){.wall_ns = SECOND}));
    buffer_free(&records);
    buffer_free(&parts);
}

static void make_file(struct rig *rig, size_t first)
{
    struct error error;
    struct warnings warnings = WARNINGS_EMPTY;
    struct perf_writer *writer = new_writer(rig);
    assert_succeeds(window_write(&rig->window, first, writer, &error) &&
                        perf_writer_finish(writer, NULL, &error),
                    &error);
    int fd = perf_writer_give_file(writer);
    perf_writer_destroy(writer);
    if (rig->machine)
        machine_destroy(rig->machine);
    perf_file_close(rig->file);
    rig->file = perf_file_open(descriptor_path_of(fd).text, NULL, &warnings, &error);
    assert_succeeds(
        rig->file && (rig->machine = machine_create(rig->file, NULL, &warnings, &error)), &error);
    assert_int_equal(warnings.list.count, 0);
    close(fd);
}

static const char *mapped_in(const struct rig *rig, uint32_t pid)
{
    const struct mapping *mapping = machine_mapping(rig->machine, pid, rig->time, ADDRESS);
    return mapping ? mapping->path : "";
}

static void limits_keep_the_latest_slices(void **state)
{
    struct rig *rig = *state;
    for (unsigned i = 1; i <= 4; i++) {
        take_samples(rig, 1, i);
        cut(rig, false);
    }
    const uint64_t sample_size = 32;
    assert_int_equal(window_first_within(&rig->window, 9 * SECOND, UINT64_MAX), 0);
    assert_int_equal(window_first_within(&rig->window, 3 * SECOND - 1, UINT64_MAX), 1);
    assert_int_equal(window_first_within(&rig->window, 9 * SECOND, 7 * sample_size), 2);
    assert_int_equal(window_first_within(&rig->window, 0, 0), 3);
    make_file(rig, 2);
    assert_int_equal(rig->file->record_counts[RECORD_SAMPLE], 3 + 4);
    assert_int_equal(window_usage(&rig->window, 2).wall_ns, 2 * SECOND);
}

static void only_needed_processes_are_described(void **state)
{
    struct rig *rig = *state;
    start_process(rig, 10, 1, "/ancestor");
    start_process(rig, 11, 10, NULL);
    start_process(rig, 12, 11, NULL);
    start_process(rig, 20, 1, "/gone");
    start_process(rig, 30, 1, "/idle");
    take_samples(rig, 20, 1);
    end_process(rig, 10);
    end_process(rig, 11);
    end_process(rig, 20);
    cut(rig, false);
    take_samples(rig, 12, 1);
    cut(rig, false);
    make_file(rig, 0);
    assert_string_equal(mapped_in(rig, 20), "/gone");
    assert_true(window_drop_first(&rig->window));
    make_file(rig, 0);
    assert_string_equal(mapped_in(rig, 12), "/ancestor");
    assert_string_equal(mapped_in(rig, 20), "");
    assert_string_equal(mapped_in(rig, 30), "/idle");
    rig->window.omits_idle = true;
    make_file(rig, 0);
    assert_string_equal(mapped_in(rig, 30), "");
}

/* As from /proc: a program at ADDRESS, and a library after it. */
static void describe_process(struct rig *rig, uint32_t pid, uint32_t parent, const char *program,
                             const char *library)
{
    struct sideband_record records[] = {
        {.type = RECORD_FORK, .misc = PERF_RECORD_MISC_FORK_EXEC, .task = {parent, parent}},
        {.type = RECORD_MMAP, .mmap = {.start = ADDRESS, .length = 4096, .path = program}},
        {.type = RECORD_MMAP, .mmap = {.start = 2 * ADDRESS, .length = 4096, .path = library}},
    };
    for (struct sideband_record *record = records; record < records + COUNT_OF(records); record++) {
        struct error error;
        record->pid = record->tid = pid;
        assert_succeeds(perf_writer_sideband(rig->writer, record, &error), &error);
    }
}

static void workers_share_a_description_but_no_memory(void **state)
{
    struct rig *rig = *state;
    describe_process(rig, 10, 1, "/server", "/usual");
    describe_process(rig, 11, 10, "/server", "/special");
    describe_process(rig, 12, 11, "/server", "/special");
    describe_process(rig, 13, 12, "/server", "/usual");
    describe_process(rig, 14, 10, "/helper", "/usual");
    cut(rig, false);
    make_file(rig, 0);
    assert_int_equal(rig->file->record_counts[RECORD_MMAP2], 2 + 1 + 0 + 1 + 2);
    struct memory_span span, before = {0};
    for (uint32_t pid = 10; pid <= 14; pid++, before = span) {
        assert_string_equal(mapped_in(rig, pid), pid == 14 ? "/helper" : "/server");
        machine_span(rig->machine, pid, 1, 2 * ADDRESS, &span);
        assert_string_equal(span.mapping->path, pid == 11 || pid == 12 ? "/special" : "/usual");
        assert_int_not_equal(span.memory, before.memory);
    }
}

static const char *kind_at(const struct rig *rig, uint64_t address)
{
    const struct runtime_object *object = machine_runtime_object(rig->machine, 10, 1, address);
    return object ? object->kind->name : "";
}

static void a_fresh_description_replaces_the_past(void **state)
{
    struct rig *rig = *state;
    start_process(rig, 10, 1, "/earlier");
    note_names(rig, "kind 0 0 Earlier\nperiod a 0 ff\nobject 100 10 1 0 0\n");
    cut(rig, false);
    start_process(rig, 10, 1, "/afresh");
    cut(rig, true);
    note_names(rig, "restart\nkind 0 0 Later\nperiod a 0 ff\nobject 200 10 1 0 0\n");
    cut(rig, false);
    make_file(rig, 0);
    assert_string_equal(mapped_in(rig, 10), "/earlier");
    assert_string_equal(kind_at(rig, 0x100), "Earlier");
    assert_string_equal(kind_at(rig, 0x200), "Later");
    assert_true(window_drop_first(&rig->window));
    make_file(rig, 0);
    assert_string_equal(mapped_in(rig, 10), "/afresh");
    assert_string_equal(kind_at(rig, 0x100), "");
    assert_string_equal(kind_at(rig, 0x200), "Later");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(limits_keep_the_latest_slices, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_needed_processes_are_described, set_up, tear_down),
        cmocka_unit_test_setup_teardown(workers_share_a_description_but_no_memory, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_fresh_description_replaces_the_past, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
