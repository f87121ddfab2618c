#include "support/own_code.h"

#include <limits.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "perfdata/writer.h"
#include "support/unit.h"

/* The program itself is the first object. */
static int find_code(struct dl_phdr_info *object, size_t size, void *result)
{
    (void)size;
    struct mmap_record *mapping = result;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t slack = segment->p_vaddr % 4096;
        mapping->start = object->dlpi_addr + segment->p_vaddr - slack;
        mapping->length = segment->p_memsz + slack;
        mapping->file_offset = segment->p_offset - slack;
    }
    return 1;
}

static void write_mapping(struct perf_writer *writer)
{
    char program[PATH_MAX] = "";
    assert_true(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    struct sideband_record record = {
        .type = RECORD_MMAP,
        .misc = PERF_RECORD_MISC_USER,
        .pid = OWN_PID,
        .tid = OWN_PID,
        .mmap = {.protection = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE, .path = program}};
    dl_iterate_phdr(find_code, &record.mmap);
    struct error error;
    assert_succeeds(perf_writer_sideband(writer, &record, &error), &error);
    for (uint64_t i = 0; i <= OWN_AREA_COUNT; i++) {
        bool is_small = i == OWN_AREA_COUNT;
        record.mmap =
            (struct mmap_record){.start = is_small ? OWN_SMALL_AREA : OWN_AREAS + i * OWN_AREA_SIZE,
                                 .length = is_small ? 4096 : OWN_AREA_SIZE - 4096,
                                 .protection = PROT_READ | PROT_WRITE,
                                 .flags = MAP_PRIVATE,
                                 .path = "//anon"};
        assert_succeeds(perf_writer_sideband(writer, &record, &error), &error);
    }
}

static void write_ticks(struct perf_writer *writer, const struct event_attr *attr,
                        const struct own_tick *ticks, size_t count)
{
    struct buffer records = {0};
    for (size_t i = 0; i < count; i++) {
        const struct own_tick *tick = &ticks[i];
        struct perf_sample sample = {
            .ip = tick->in_kernel ? UINT64_C(0xffffffff81000000) : tick->registers[IP],
            .pid = OWN_PID,
            .tid = OWN_PID + tick->thread,
            .time = (i + 1) * OWN_TICK_NS,
            .user_registers = {attr->sample_regs_user, (const uint8_t *)tick->registers,
                               PERF_SAMPLE_REGS_ABI_64},
            .user_stack = {(const uint8_t *)tick->stack, sizeof tick->stack}};
        perf_sample_encode(attr, tick->in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                           &sample, &records);
    }
    struct error error;
    assert_succeeds(perf_writer_records(writer, records.bytes, records.size, &error), &error);
    buffer_free(&records);
}

struct recording *own_code_recording(const char *path, const struct own_tick *ticks, size_t count)
{
    uint64_t id = 1;
    struct perf_event event = {.name = "cpu-clock",
                               .ids = {&id, 1},
                               .attr = {.type = PERF_TYPE_SOFTWARE,
                                        .config = PERF_COUNT_SW_CPU_CLOCK,
                                        .period = OWN_TICK_NS,
                                        .flags = ATTR_MMAP_DATA,
                                        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                       PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
                                                       PERF_SAMPLE_STACK_USER,
                                        .sample_regs_user = BIT(OWN_REGISTERS) - 1,
                                        .sample_stack_user = sizeof ticks->stack}};
    struct error error;
    struct perf_writer *writer = perf_writer_create(path, &(struct perf_writer_options){0}, &error);
    assert_succeeds(writer && perf_writer_add_event(writer, &event, &error), &error);
    write_mapping(writer);
    write_ticks(writer, &event.attr, ticks, count);
    struct perf_features features = {.arch = ARCH_X86_64, .arch_name = "x86_64"};
    assert_succeeds(perf_writer_finish(writer, &features, &error), &error);
    perf_writer_destroy(writer);

    struct recording *recording =
        recording_open(path, &(struct recording_options){.workers = 1}, &error);
    struct itrace itrace;
    assert_succeeds(recording && itrace_parse(NULL, ITRACE_FOR_REPORT, &itrace, &error) &&
                        recording_set_itrace(recording, &itrace, &error),
                    &error);
    return recording;
}
