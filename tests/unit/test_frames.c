/* Compressed recordings, and what the recorder trims before it compresses. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hash.h"
#include "collect/capture/stack_trim.h"
#include "perfdata/copy.h"
#include "perfdata/records.h"
#include "perfdata/writer.h"
#include "support/scratch.h"
#include "support/unit.h"

enum {
    TICKS = 6000,
    TICKS_OF_ROUND = 30,
    ROUNDS_OF_NOTE = 7,
    BURST_AT = 3000,
    BURST = 200,
    STACK_WORDS = 32,
    SP = 0x7000,
};

static const struct event_attr TICK_ATTR = {
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
                   PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP,
    .flags = ATTR_SAMPLE_ID_ALL,
    .sample_regs_user = BIT(6) | BIT(7), /* BP and SP */
    .sample_stack_user = 8 * STACK_WORDS};

static void put_tick(struct buffer *out, uint64_t time, uint64_t ip, uint64_t bp)
{
    uint64_t registers[] = {bp, SP}, stack[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = i % 4 ? i : hash_u64(time + i);
    struct perf_sample tick = {
        .ip = ip,
        .pid = (uint32_t)getpid(),
        .time = time,
        .cgroup = time,
        .user_registers = {TICK_ATTR.sample_regs_user, (uint8_t *)registers, 2},
        .user_stack = {(uint8_t *)stack, sizeof stack}};
    perf_sample_encode(&TICK_ATTR, PERF_RECORD_MISC_USER, &tick, out);
}

/* Names come singly and in a burst, all at one time, so only their order tells them apart. */
static void write_round(struct perf_writer *writer, uint64_t first, uint32_t *names)
{
    struct error error;
    struct buffer ticks = {0};
    for (uint64_t time = first + 1; time <= first + TICKS_OF_ROUND; time++)
        put_tick(&ticks, time, time, 0);
    assert_succeeds(perf_writer_records(writer, ticks.bytes, ticks.size, &error), &error);
    buffer_free(&ticks);
    for (unsigned i = 0; i < (first == BURST_AT ? BURST : 1); i++) {
        struct sideband_record name = {.type = RECORD_COMM, .tid = (*names)++, .comm = "worker"};
        assert_succeeds(perf_writer_sideband(writer, &name, &error), &error);
    }
    if (first / TICKS_OF_ROUND % ROUNDS_OF_NOTE == 0)
        assert_succeeds(perf_writer_note_part(writer, *names % 2 ? PART_HEAP : PART_SLEEPS, 1,
                                              (uint64_t[40]){[1] = first}, 320, &error),
                        &error);
    assert_succeeds(perf_writer_user_record(writer, RECORD_FINISHED_ROUND, "", 0, &error), &error);
}

static const char *write_recording(const char *path, bool is_killed)
{
    struct error error;
    struct perf_writer *writer =
        perf_writer_create(path, &(struct perf_writer_options){.compression_level = 1}, &error);
    assert_succeeds(writer, &error);
    assert_succeeds(perf_writer_add_event(writer, &(struct perf_event){.attr = TICK_ATTR}, &error),
                    &error);
    uint32_t names = 0;
    for (uint64_t first = 0; first < TICKS; first += TICKS_OF_ROUND)
        write_round(writer, first, &names);
    if (!is_killed)
        assert_succeeds(perf_writer_finish(writer, NULL, &error), &error);
    perf_writer_destroy(writer);
    return path;
}

static struct perf_file *open_with_warning(const char *path, const char *expected)
{
    struct error error;
    struct warnings warnings = WARNINGS_EMPTY;
    struct perf_file *file = perf_file_open(path, NULL, &warnings, &error);
    assert_succeeds(file, &error);
    assert_int_equal(warnings.list.count, expected != NULL);
    assert_true(!expected || strstr(warnings.list.items[0], expected));
    warnings_free(&warnings);
    return file;
}

struct census {
    uint64_t ticks, records[RECORD_TYPE_COUNT];
};

static bool count_record(void *context, const struct perf_record *record, uint32_t stream,
                         uint64_t position, struct error *error)
{
    (void)stream, (void)position, (void)error;
    struct census *census = context;
    census->records[record->type]++;
    if (record->type == RECORD_SAMPLE)
        assert_int_equal(load_u64(record->bytes + 24), ++census->ticks);
    return true;
}

/* Holds what opening says against what unpacking shows. */
static void check_index(const struct perf_file *file, uint64_t ticks)
{
    struct error error;
    struct census census = {.records[RECORD_COMPRESSED] = file->record_counts[RECORD_COMPRESSED]};
    assert_succeeds(perf_file_visit(file, count_record, &census, &error), &error);
    assert_memory_equal(census.records, file->record_counts, sizeof census.records);
    assert_int_equal(census.ticks, ticks);
    assert_int_equal(file->events.items->sample_count, ticks);
    assert_int_equal(file->first_time, 1);
    assert_int_equal(file->last_time, ticks);
    uint64_t passed = 0, note;
    VEC_EACH (chunk, &file->chunks) {
        assert_true(!chunk->sample_count || chunk->first_time == passed + 1);
        passed += chunk->sample_count;
    }
    for (size_t i = 0; i < file->sideband.count; i++)
        assert_int_equal(file->sideband.items[i].tid, i);
    for (size_t i = 0; i < file->own_parts.count; i++) {
        assert_succeeds(
            perf_file_read_part(file, &file->own_parts.items[i], 8, &note, sizeof note, &error),
            &error);
        assert_int_equal(note, i * TICKS_OF_ROUND * ROUNDS_OF_NOTE);
    }
}

static void check_whole(const struct perf_file *file)
{
    check_index(file, TICKS);
    assert_int_equal(file->sideband.count, TICKS / TICKS_OF_ROUND - 1 + BURST);
    assert_int_equal(file->own_parts.count, TICKS / TICKS_OF_ROUND / ROUNDS_OF_NOTE + 1);
}

static void frames_are_read_without_a_temporary_file(void **state)
{
    const char *path = write_recording(scratch_path(state, "perf.data"), false);
    char *before = strdup(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    setenv("TMPDIR", "/dev/null", 1);
    struct perf_file *file = open_with_warning(path, NULL);
    check_whole(file);
    setenv("TMPDIR", before, 1);
    free(before);
    assert_in_range(perf_file_part(file, PART_SLEEPS, NULL)->packed_size, 1, 100);
    assert_true(file->is_compressed && file->chunks.count > 5);

    static uint8_t two[2 * PERF_CHUNK_CAPACITY];
    uint8_t seam[1000];
    struct error error;
    const struct perf_chunk *chunk = &file->chunks.items[2], *next = chunk + 1;
    assert_true(perf_file_read(file, chunk->stream, chunk->position, two, chunk->size, &error));
    assert_true(
        perf_file_read(file, next->stream, next->position, two + chunk->size, next->size, &error));
    assert_true(perf_file_read(file, next->stream, next->position - 300, seam, 1000, &error));
    assert_memory_equal(seam, two + chunk->size - 300, sizeof seam);
    perf_file_close(file);
}

static void a_killed_writer_leaves_its_last_round(void **state)
{
    struct perf_file *file =
        open_with_warning(write_recording(scratch_path(state, "perf.data"), true), "");
    assert_true(file->is_unfinished);
    check_whole(file);
    perf_file_close(file);
}

static void a_damaged_frame_leaves_those_before_it(void **state)
{
    const char *path = write_recording(scratch_path(state, "perf.data"), false);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "bit rot", 7, lseek(fd, 0, SEEK_END) * 3 / 4), 7);
    close(fd);
    struct perf_file *file = open_with_warning(path, "is damaged");
    assert_in_range(file->last_time, TICKS / 2, TICKS * 3 / 4);
    check_index(file, file->last_time);
    perf_file_close(file);
}

static void write_changed_copy(const struct perf_file *file, const char *path)
{
    static uint8_t bytes[8 * PERF_CHUNK_CAPACITY];
    struct error error;
    struct perf_copy *copy = perf_copy_create(file, &error);
    const struct perf_chunk *chunk = &file->chunks.items[2];
    assert_true(perf_file_read(file, chunk->stream, chunk->position, bytes, chunk->size, &error));
    file_pieces pieces = {0};
    assert_succeeds(copy && perf_copy_replace_chunk(copy, chunk, bytes, &error) &&
                        perf_copy_pieces(copy, 0, &pieces, &error),
                    &error);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    VEC_EACH (piece, &pieces)
        assert_succeeds(file_read_at(piece->fd, path, piece->offset, bytes, piece->size, &error) &&
                            file_write_all(fd, path, bytes, piece->size, &error),
                        &error);
    close(fd);
    VEC_FREE(&pieces);
    perf_copy_destroy(copy);
}

/* An archive keeps what each job needs, so its jobs must be the original's. */
static void a_copy_has_the_same_chunks(void **state)
{
    for (unsigned is_killed = 0; is_killed < 2; is_killed++) {
        const char *warning = is_killed ? "" : NULL;
        struct perf_file *file =
            open_with_warning(write_recording(scratch_path(state, "first"), is_killed), warning);
        write_changed_copy(file, scratch_path(state, "second"));
        struct perf_file *copy = open_with_warning(scratch_path(state, "second"), warning);
        check_whole(copy);
        assert_int_equal(copy->chunks.count, file->chunks.count);
        for (size_t i = 0; i < file->chunks.count; i++)
            assert_int_equal(copy->chunks.items[i].size, file->chunks.items[i].size);
        perf_file_close(copy);
        perf_file_close(file);
    }
}

static void only_ticks_that_need_no_callers_lose_stack(void **state)
{
    (void)state;
    /* lock cmpxchg %edx,(%rdi); xchg %eax,(%rdi); and xchg %eax,%edx, which is no atomic; syscall.
     */
    static const uint8_t code[256] = {[64] = 0xf0, 0x0f,         0xb1, 0x17,         [128] = 0x87,
                                      0x07,        [192] = 0x87, 0xc2, [224] = 0x0f, 0x05};
    const uint64_t at = (uintptr_t)code, unreadable = 64;
    const struct {
        uint64_t ip, bp, kept;
    } cases[] = {{at + 20, 0, 64},      {at + 20, 0, 256},       {at + 21, SP + 160, 176},
                 {at + 22, SP + 8, 64}, {at + 23, SP + 248, 64}, {at + 24, SP + 240, 256},
                 {at + 25, SP - 8, 64}, {at + 68, 0, 256},       {at + 128, 0, 256},
                 {at + 194, 0, 64},     {at + 226, 0, 256},      {unreadable, 0, 256}};
    uint8_t byte;
    if (process_vm_readv(getpid(), &(struct iovec){&byte, 1}, 1, &(struct iovec){&byte, 1}, 1, 0) <
        0)
        skip_because("process_vm_readv is not available");
    struct buffer records = {0}, original = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        put_tick(&records, i, cases[i].ip, cases[i].bp);
    buffer_append(&original, records.bytes, records.size);
    struct stack_trim trim = {.event.attr = TICK_ATTR, .arch = ARCH_X86_64};
    size_t size = stack_trim_records(&trim, (uint8_t *)records.bytes, records.size);
    struct cursor after = cursor_over(records.bytes, size);
    struct cursor before = cursor_over(original.bytes, original.size);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct perf_record record;
        struct perf_sample tick = {0}, whole = {0};
        assert_true(perf_record_next(&after, &record) &&
                    perf_sample_parse(&trim.event, &record, &tick));
        assert_true(perf_record_next(&before, &record) &&
                    perf_sample_parse(&trim.event, &record, &whole));
        assert_int_equal(tick.user_stack.size, cases[i].kept);
        assert_memory_equal(tick.user_stack.bytes, whole.user_stack.bytes, cases[i].kept);
        assert_int_equal(tick.cgroup, i);
    }
    assert_int_equal(cursor_left(&after), 0);
    buffer_free(&records);
    buffer_free(&original);
}

#define WITH_SCRATCH(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SCRATCH(frames_are_read_without_a_temporary_file),
        WITH_SCRATCH(a_killed_writer_leaves_its_last_round),
        WITH_SCRATCH(a_damaged_frame_leaves_those_before_it),
        WITH_SCRATCH(a_copy_has_the_same_chunks),
        cmocka_unit_test(only_ticks_that_need_no_callers_lose_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
