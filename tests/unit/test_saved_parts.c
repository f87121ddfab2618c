/* What the recorder saves of JIT code and containers, and how the machine gives it back. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "collect/target/processes.h"
#include "naming/namer.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/unit.h"
#include "symbols/jit/captured_code.h"
#include "symbols/jit/jit_names.h"
#include "symbols/machine.h"
#include "symbols/spaces/inner_ids.h"

struct fixture {
    struct perf_file *file;
    struct machine *machine;
    struct warnings warnings;
};

/* A recording with nothing but this part, which is freed. */
static void open_with_part(struct fixture *fixture, void **state, enum own_part_tag tag,
                           uint32_t version, struct buffer *part)
{
    struct error error;
    const char *path = scratch_path(state, "perf.data");
    struct perf_writer *writer = perf_writer_create(path, NULL, &error);
    assert_succeeds(writer, &error);
    struct perf_event event = {.attr.sample_type = PERF_SAMPLE_IP, .name = "event"};
    assert_succeeds(perf_writer_add_event(writer, &event, &error), &error);
    assert_succeeds(perf_writer_add_part(writer, tag, version, part->bytes, part->size, &error),
                    &error);
    assert_succeeds(perf_writer_finish(writer, NULL, &error), &error);
    perf_writer_destroy(writer);
    buffer_free(part);
    fixture->warnings = WARNINGS_EMPTY;
    assert_succeeds(fixture->file = perf_file_open(path, NULL, &fixture->warnings, &error), &error);
    fixture->machine = machine_create(fixture->file, NULL, &fixture->warnings, &error);
    assert_succeeds(fixture->machine, &error);
}

static void close_fixture(struct fixture *fixture)
{
    machine_destroy(fixture->machine);
    perf_file_close(fixture->file);
    warnings_free(&fixture->warnings);
}

static void add_page(struct buffer *part, uint32_t pid, uint64_t time, uint64_t address, int fill)
{
    uint8_t page[CODE_PAGE_SIZE];
    memset(page, fill, sizeof page);
    captured_code_encode(part, pid, time, 0, address, page);
}

static const char *code_at(struct fixture *fixture, uint32_t pid, uint64_t time, uint64_t address,
                           char text[5])
{
    text[machine_read_code(fixture->machine, pid, time, address, (uint8_t *)text, 4)] = '\0';
    return text;
}

static void code_is_versioned_by_time(void **state)
{
    struct buffer part = {0};
    add_page(&part, 7, 300, 0x1000, 'b');
    add_page(&part, 7, 100, 0x1000, 'a');
    add_page(&part, 7, 200, 0x2000, 'n');
    add_page(&part, 8, 100, 0x1000, 'o');
    buffer_puts(&part, "an entry that was cut short");
    struct fixture fixture;
    open_with_part(&fixture, state, PART_CODE, CAPTURED_CODE_VERSION, &part);
    char text[5];
    assert_string_equal(code_at(&fixture, 7, 99, 0x1ffe, text), "");
    assert_string_equal(code_at(&fixture, 7, 100, 0x1ffe, text), "aa");
    assert_string_equal(code_at(&fixture, 7, 299, 0x1ffe, text), "aann");
    assert_string_equal(code_at(&fixture, 7, 300, 0x1ffe, text), "bbnn");
    assert_string_equal(code_at(&fixture, 7, 0, 0x1ffe, text), "bbnn");
    assert_string_equal(code_at(&fixture, 8, 300, 0x1ffe, text), "oo");
    assert_string_equal(code_at(&fixture, 9, 300, 0x1ffe, text), "");
    close_fixture(&fixture);
}

static void add_text_page(struct buffer *part, uint64_t time, uint32_t doubt, const char *text)
{
    char page[CODE_PAGE_SIZE] = "";
    snprintf(page, sizeof page, "%s", text);
    captured_code_encode(part, 7, time, doubt, 0x1000, (const uint8_t *)page);
}

static void code_that_may_have_been_replaced_is_unknown(void **state)
{
    struct buffer part = {0};
    add_text_page(&part, 1000, 5, "ab");
    add_text_page(&part, 10000, 5, "abcd");
    add_text_page(&part, 20000, 5, "abXd");
    add_text_page(&part, 30000, CODE_ABANDONED, "abXd");
    struct fixture fixture;
    open_with_part(&fixture, state, PART_CODE, CAPTURED_CODE_VERSION, &part);
    char text[5];
    assert_string_equal(code_at(&fixture, 7, 1000, 0x1000, text), "ab");
    assert_string_equal(code_at(&fixture, 7, 10000, 0x1000, text), "abcd");
    assert_string_equal(code_at(&fixture, 7, 24999, 0x1000, text), "ab");
    assert_string_equal(code_at(&fixture, 7, 25000, 0x1000, text), "abXd");
    assert_string_equal(code_at(&fixture, 7, 30000, 0x1000, text), "");
    close_fixture(&fixture);
}

static void newer_part_is_left_out_with_a_warning(void **state)
{
    struct buffer part = {0};
    add_page(&part, 7, 100, 0x1000, 'a');
    struct fixture fixture;
    open_with_part(&fixture, state, PART_CODE, CAPTURED_CODE_VERSION + 1, &part);
    char text[5];
    assert_string_equal(code_at(&fixture, 7, 100, 0x1000, text), "");
    assert_non_null(strstr(fixture.warnings.list.items[fixture.warnings.list.count - 1], "newer"));
    close_fixture(&fixture);
}

static const char *name_at(struct fixture *fixture, uint32_t pid, uint64_t time, uint64_t address)
{
    struct symbol symbol;
    return machine_symbol(fixture->machine, pid, time, address, &symbol) ? symbol.name : "";
}

static void latest_name_holds(void **state)
{
    struct buffer part = {0};
    jit_names_encode(&part, &(struct jit_name){7, 100, 0x1000, 0x1000, "wide one"});
    jit_names_encode(&part, &(struct jit_name){7, 200, 0x1400, 0x100, "narrow"});
    buffer_puts(&part, "7 nonsense\n7 0 ffffffffffffff00 ffff wraps\n");
    jit_names_encode(&part, &(struct jit_name){8, 0, 0x1000, 0x10, "first"});
    jit_names_encode(&part, &(struct jit_name){8, 0, 0x1000, 0x10, "second"});
    struct fixture fixture;
    open_with_part(&fixture, state, PART_JIT_NAMES, JIT_NAMES_VERSION, &part);
    assert_string_equal(name_at(&fixture, 7, 50, 0x1400), "wide one");
    assert_string_equal(name_at(&fixture, 7, 199, 0x1400), "wide one");
    assert_string_equal(name_at(&fixture, 7, 200, 0x14ff), "narrow");
    assert_string_equal(name_at(&fixture, 7, 200, 0x1500), "wide one");
    assert_string_equal(name_at(&fixture, 7, 200, 0x2000), "");
    assert_string_equal(name_at(&fixture, 8, 200, 0x1000), "second");
    assert_string_equal(name_at(&fixture, 8, 200, 0x1400), "");
    close_fixture(&fixture);
}

static void inner_ids_follow_a_reused_tid(void **state)
{
    struct buffer part = {0};
    inner_ids_encode(&part, &(struct inner_id){500, 1, 2, 0});
    inner_ids_encode(&part, &(struct inner_id){500, 30, 31, 900});
    struct fixture fixture;
    open_with_part(&fixture, state, PART_NAMESPACES, INNER_IDS_VERSION, &part);
    assert_int_equal(machine_thread(fixture.machine, 500, 899).inner_tid, 2);
    assert_int_equal(machine_thread(fixture.machine, 500, 900).inner_pid, 30);
    assert_int_equal(machine_thread(fixture.machine, 501, 900).inner_pid, UNKNOWN_ID);
    close_fixture(&fixture);
}

static void collect_name(void *context, const struct jit_name *name)
{
    jit_names_encode(context, name);
}

static void assert_reads_as(void **state, void (*reader)(int, uint32_t, jit_name_fn *, void *),
                            const void *bytes, size_t size, const char *expected)
{
    int fd = open(scratch_path(state, "names"), O_CREAT | O_TRUNC | O_RDWR, 0600);
    assert_int_equal(write(fd, bytes, size), size);
    struct buffer names = {0};
    reader(fd, 7, collect_name, &names);
    assert_string_equal(buffer_text(&names), expected);
    buffer_free(&names);
    close(fd);
}

static void perf_maps_of_each_runtime(void **state)
{
    const char text[] = "0x00007f00 0x00000020 void A.b(int, long)\n"
                        "7f40 8 JS:*f /a.js:1\r\n"
                        "\nno name here\n7f50 8\n"
                        "7f60 8";
    assert_reads_as(state, perf_map_read, text, sizeof text - 1,
                    "7 0 7f00 20 void A.b(int, long)\n7 0 7f40 8 JS:*f /a.js:1\n");
    const char saved[] = "\xef\xbb\xbf"
                         "7F00\t20\tfirst \r  7f40 8 second";
    assert_reads_as(state, perf_map_read, saved, sizeof saved - 1,
                    "7 0 7f00 20 first\n7 0 7f40 8 second\n");
}

static void jitdump_loads_and_moves(void **state)
{
    const uint32_t header[10] = {0x4a695444, 1, sizeof header};
    const uint64_t load[] = {UINT64_C(64) << 32, 0x10, 0, 0x1000, 0x1000, 0x20, 5};
    const uint64_t other[] = {2 | UINT64_C(16) << 32, 0x11};
    const uint64_t move[] = {1 | UINT64_C(64) << 32, 0x12, 0, 0x3000, 0x1000, 0x3000, 0x20, 5};
    struct buffer dump = {0};
    buffer_append(&dump, header, sizeof header);
    buffer_append(&dump, load, sizeof load);
    buffer_append(&dump, "method\0", 8);
    buffer_append(&dump, other, sizeof other);
    buffer_append(&dump, move, sizeof move);
    assert_reads_as(state, jitdump_read, dump.bytes, dump.size,
                    "7 10 1000 20 method\n7 12 3000 20 method\n");
    assert_reads_as(state, jitdump_read, dump.bytes, dump.size - 1, "7 10 1000 20 method\n");
    assert_reads_as(state, jitdump_read, dump.bytes, sizeof header + sizeof load + 3, "");
    assert_reads_as(state, jitdump_read, dump.bytes + 1, dump.size - 1, "");
    buffer_free(&dump);
}

static void code_ranges_agree_with_a_bitmap(void **state)
{
    (void)state;
    uint64_t seed = 1;
    range_set code = {0};
    bool is_code[512] = {0};
    for (int step = 0; step < 100; step++) {
        uint64_t start = random_below(&seed, 490), end = start + 1 + random_below(&seed, 20);
        assert_true(range_set_add(&code, start, end));
        memset(is_code + start, true, end - start);
        for (size_t address = 0; address < COUNT_OF(is_code); address++)
            assert_int_equal(range_set_has(&code, address), is_code[address]);
    }
    VEC_FREE(&code);
}

static void open_with_runtime(struct fixture *fixture, void **state, const char *more)
{
    struct buffer part = {0};
    buffer_printf(
        &part,
        "kind 0 0 app.Stats\nfield 0 c 1 (header)\t\t\tapp.Stats\n"
        "field 10 8 0 sent\tlong\tvolatile \tapp.Stats\n"
        "kind 2 0 int[]\nfield c 4 1 length\tint\t\tint[]\nfield 10 4 1 []\tint\t\tint[]\n"
        "kind 1 0 app.Main\nfield 70 4 0 hits\tint[]\tstatic \tapp.Main\n"
        "kind 5 0 Config\n"
        "kind 0 1 java.util.concurrent.atomic.AtomicLong\nfield 10 8 1 value\tlong\t\tx\n%s",
        more);
    open_with_part(fixture, state, PART_RUNTIME_NAMES, RUNTIME_NAMES_VERSION, &part);
}

static void assert_field(struct fixture *fixture, uint64_t time, uint64_t address,
                         const char *wanted)
{
    struct error error;
    struct data_name name;
    struct namer *namer = namer_create(fixture->machine, &error);
    assert_succeeds(namer, &error);
    struct data_query query = {.pid = 7, .time = time, .address = address};
    assert_succeeds(namer_data(namer, &query, &name, &error), &error);
    assert_string_equal(name.field ? name.field : "nothing", wanted);
    namer_destroy(namer);
}

static void objects_are_named_only_while_they_were_there(void **state)
{
    struct fixture fixture;
    open_with_runtime(&fixture, state,
                      "period 7 10 20\nobject 1000 18 1 0 0\nobject 2000 40 2 0 0\n"
                      "object 3000 40 2 0 0\nobject 4000 30 4 0 0\nobject 6000 18 5 0 0\n"
                      "period 7 1e 30\nobject ff8 40 2 0 0\nobject 2000 40 2 3 0\n"
                      "period 8 10 50\nobject 5000 18 1 0 0\n");
    assert_field(&fixture, 0x10, 0x1010, "app.Stats.sent");
    assert_field(&fixture, 0x10, 0x1000, "app.Stats.(header)");
    assert_field(&fixture, 0x1f, 0x1010, "nothing");
    assert_field(&fixture, 0x21, 0x1010, "int array[2]");
    assert_field(&fixture, 0x31, 0x1010, "nothing");
    assert_field(&fixture, 0x10, 0x2014, "app.Main.hits[1]");
    assert_field(&fixture, 0x10, 0x300c, "int array.length");
    assert_field(&fixture, 0x10, 0x4010, "reference count of Config");
    assert_field(&fixture, 0x10, 0x400a, "lock of Config");
    assert_field(&fixture, 0x10, 0x4028, "Config+0x28");
    assert_field(&fixture, 0x10, 0x6000, "AtomicLong");
    assert_field(&fixture, 0x10, 0x6010, "AtomicLong");
    assert_field(&fixture, 0x10, 0x5010, "nothing");
    assert_int_equal(fixture.warnings.list.count, 0);
    close_fixture(&fixture);
}

static void nothing_is_trusted_after_a_damaged_line(void **state)
{
    static const char *const damaged[] = {
        "object 9000 18 6 0 0",
        "object 9000 18 0 0 0",
        "object 9000 18 1 3 1",
        "object 9000 0 1 0 0",
        "object ffffffffffffffff 18 1 0 0",
        "object 9000 18",
        "kind 63 0 x",
        "field 0 0 0 a\tint\t\tb",
        "period 7 2 1",
        "code 7 0 10 10 1",
        "scope 0 1 1",
        "upto 10 0",
        "anything",
    };
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        struct fixture fixture;
        struct buffer lines = {0};
        buffer_printf(&lines, "period 7 10 20\nobject 1000 18 1 0 0\n%s\nobject 2000 18 1 0 0\n",
                      damaged[i]);
        open_with_runtime(&fixture, state, buffer_text(&lines));
        buffer_free(&lines);
        assert_field(&fixture, 0x10, 0x1010, "app.Stats.sent");
        assert_field(&fixture, 0x10, 0x2010, "nothing");
        assert_int_equal(fixture.warnings.list.count, 1);
        assert_non_null(strstr(fixture.warnings.list.items[0], "names are damaged"));
        close_fixture(&fixture);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, scratch_setup, scratch_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(code_is_versioned_by_time),
        TEST(code_that_may_have_been_replaced_is_unknown),
        TEST(newer_part_is_left_out_with_a_warning),
        TEST(latest_name_holds),
        TEST(objects_are_named_only_while_they_were_there),
        TEST(nothing_is_trusted_after_a_damaged_line),
        TEST(inner_ids_follow_a_reused_tid),
        TEST(perf_maps_of_each_runtime),
        TEST(jitdump_loads_and_moves),
        TEST(code_ranges_agree_with_a_bitmap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
