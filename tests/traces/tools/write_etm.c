/*
 * write_etm PROGRAM OUT [OPTION...] < steps
 *
 * Writes the perf.data that CoreSight would give for a run of a static AArch64 program. A line of
 * input is a thread's number, from 0, and an address in hex. Thread N has the id 1000 + N and runs
 * on CPU N. All end together, take 10 ns an instruction, and are interrupted now and then.
 *
 *   raw          ETE into TRBE, instead of ETMv4 into frames
 *   shared       all CPUs write to one sink
 *   per-thread   a buffer for each thread instead of each CPU
 *   v0, v2       the header's version, instead of 1; v2 gives all CPUs one id, in different sinks
 *   vmid, no-context, no-timestamps, cycles     what the trace holds
 *   own-clock    timestamps are not declared to be the kernel's counter
 *   in-turn      each thread starts when the one before has ended
 *   overwrite    AUX records as in snapshot mode
 *   lossy        thread 0 overflows in its second slice, and its third is truncated
 *   ticks=N      the input is QEMU's log (see qemu_log.h), and each thread starts when it is made.
 *                It has a timer tick every N instructions, a multiple of 2000. OUT.truth gets what
 * ran. no-stack     the ticks hold registers only moving       threads change CPUs after every
 * slice
 */
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/text.h"
#include "perfdata/sample.h"
#include "traces/etm_writer.h"
#include "traces/plant.h"
#include "traces/qemu_log.h"

enum {
    CPUS = LOGGED_THREADS,
    PMU_TYPE = 9,
    PID = 1000,
    SLICE = 2000, /* instructions */
    PACKETS_PER_TIMESTAMP = 16,
    START_NS = 1000000000,
    STEP_NS = 10,
    PAUSE_NS = 1000,
    TICK_NS = 2,
    TIMER_NS = PAUSE_NS * 3 / 4, /* in the kernel; it comes out of the pause */
    FIRST_TIMER_ID = 11,
    FLAG_RAW = 0x100,
};

struct thread {
    size_t first_slice, next_tick;
    struct etm_writer writer;
    uint64_t aux_offset;
};

struct job {
    char **options;
    struct perf_writer *out;
    struct error error;
    const uint8_t *code;
    GElf_Phdr text;
    uint64_t end_of_data;
    uint32_t config, version;
    struct thread threads[CPUS];
    struct qemu_log log;
};

static bool has(const struct job *job, const char *option)
{
    for (char **given = job->options; *given; given++)
        if (strcmp(*given, option) == 0)
            return true;
    return false;
}

static void check(const struct job *job, bool ok)
{
    if (!ok)
        plant_fail("write_etm: %s", job->error.kind ? job->error.message : "bad input");
}

static void sideband(struct job *job, struct sideband_record record)
{
    record.pid = PID;
    check(job, perf_writer_sideband(job->out, &record, &job->error));
}

static uint8_t trace_id_of(const struct job *job, uint32_t cpu)
{
    if (job->version < 2)
        return (uint8_t)(0x10 + 2 * cpu);
    return (uint8_t)(has(job, "shared") || has(job, "per-thread") ? 0x12 - cpu : 1);
}

static void write_header(struct job *job)
{
    bool is_ete = has(job, "raw");
    struct buffer info = {0};
    buffer_append(
        &info, (uint64_t[]){AUX_CORESIGHT, job->version, (uint64_t)PMU_TYPE << 32 | CPUS, 0}, 32);
    for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
        buffer_u64(&info, is_ete ? 0x5050505050505050 : 0x4040404040404040);
        buffer_u64(&info, cpu);
        if (job->version)
            buffer_u64(&info, is_ete ? 9 : 8);
        const uint64_t registers[] = {job->config,
                                      0x10 + 2 * cpu,
                                      ETM_WRITER_IDR0,
                                      is_ete ? ETM_WRITER_ETE_IDR1 : ETM_WRITER_IDR1,
                                      ETM_WRITER_IDR2,
                                      0,
                                      0xcc};
        buffer_append(&info, registers, sizeof registers);
        if (is_ete)
            buffer_u64(&info, ETM_WRITER_ETE_DEVARCH);
        if (job->version)
            buffer_u64(&info, !has(job, "own-clock"));
    }
    const struct time_conversion clock = {.valid = true, .multiplier = TICK_NS};
    check(job, !info.failed && perf_writer_time_conversion(job->out, &clock, &job->error) &&
                   perf_writer_user_record(job->out, RECORD_AUXTRACE_INFO, info.bytes, info.size,
                                           &job->error));
    buffer_free(&info);
}

static struct event_attr timer_attr(const struct job *job)
{
    return (struct event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .period = job->log.tick_period * STEP_NS,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
                       (has(job, "no-stack") ? 0 : PERF_SAMPLE_STACK_USER),
        .sample_stack_user = has(job, "no-stack") ? 0 : 8 * LOGGED_STACK_WORDS,
        .sample_regs_user = BIT(LOGGED_REGISTERS) - 1,
        .read_format = PERF_FORMAT_ID,
        .flags = ATTR_SAMPLE_ID_ALL | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV};
}

static void write_tick(struct job *job, uint32_t tid, uint32_t cpu, uint64_t time,
                       const struct logged_tick *tick)
{
    struct event_attr attr = timer_attr(job);
    struct perf_sample sample = {.ip = tick->registers[LOGGED_REGISTERS - 1],
                                 .time = time,
                                 .id = FIRST_TIMER_ID + cpu,
                                 .pid = PID,
                                 .tid = tid,
                                 .cpu = cpu,
                                 .user_registers = {attr.sample_regs_user,
                                                    (const uint8_t *)tick->registers,
                                                    PERF_SAMPLE_REGS_ABI_64},
                                 .user_stack = {(const uint8_t *)tick->stack, sizeof tick->stack}};
    struct buffer record = {0};
    perf_sample_encode(&attr, PERF_RECORD_MISC_USER, &sample, &record);
    check(job,
          !record.failed && perf_writer_records(job->out, record.bytes, record.size, &job->error));
    buffer_free(&record);
}

static void write_events(struct job *job)
{
    uint64_t ids[] = {1, 2, 3, 4};
    struct perf_event event = {
        .name = "cs_etm//u",
        .ids = {ids, COUNT_OF(ids)},
        .attr = {.type = PMU_TYPE,
                 .period = 1,
                 .config = (job->config & ETM_CONFIG_TIMESTAMPS ? BIT(28) : 0) |
                           (job->config & ETM_CONFIG_CONTEXT_ID ? BIT(14) : 0) |
                           (job->config & ETM_CONFIG_VMID ? BIT(15) : 0),
                 .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CPU |
                                PERF_SAMPLE_IDENTIFIER |
                                (has(job, "per-thread") ? 0 : PERF_SAMPLE_TIME),
                 .read_format = PERF_FORMAT_ID,
                 .flags = ATTR_SAMPLE_ID_ALL | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV | ATTR_MMAP |
                          ATTR_MMAP2 | ATTR_COMM | ATTR_TASK}};
    check(job, perf_writer_add_event(job->out, &event, &job->error));
    for (size_t i = 0; i < CPUS; i++)
        ids[i] = FIRST_TIMER_ID + i;
    event.name = "cpu-clock:u";
    event.attr = timer_attr(job);
    check(job, !job->log.tick_period || perf_writer_add_event(job->out, &event, &job->error));
}

static void map_data(struct job *job, const struct logged_range *range)
{
    uint64_t start = max_u64(range->start, job->end_of_data);
    if (start >= range->end)
        return;
    struct mmap_record mapping = {.start = start,
                                  .length = range->end - start,
                                  .protection = PROT_READ | PROT_WRITE,
                                  .flags = MAP_PRIVATE,
                                  .path = start == job->end_of_data ? "[heap]" : "//anon"};
    sideband(job,
             (struct sideband_record){.type = RECORD_MMAP,
                                      .misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA,
                                      .tid = PID,
                                      .mmap = mapping});
}

static void write_process(struct job *job, const char *program)
{
    sideband(job, (struct sideband_record){.type = RECORD_COMM, .tid = PID, .comm = "traced"});
    uint64_t slack = job->text.p_vaddr % 4096;
    sideband(job, (struct sideband_record){.type = RECORD_MMAP,
                                           .misc = PERF_RECORD_MISC_USER,
                                           .tid = PID,
                                           .mmap = {.start = job->text.p_vaddr - slack,
                                                    .length = align_up(job->text.p_filesz, 4096),
                                                    .file_offset = job->text.p_offset - slack,
                                                    .protection = PROT_READ | PROT_EXEC,
                                                    .flags = MAP_PRIVATE,
                                                    .path = program}});
    VEC_EACH (range, &job->log.writable)
        map_data(job, range);
    for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
        if (cpu)
            sideband(job, (struct sideband_record){
                              .type = RECORD_FORK, .tid = PID + cpu, .task = {PID, PID}});
        uint64_t sink = has(job, "shared") ? 7 : 7 + cpu;
        if (job->version == 2)
            sideband(job, (struct sideband_record){
                              .type = RECORD_AUX_OUTPUT_HW_ID,
                              .tid = PID,
                              .cpu = cpu,
                              .hardware_id = {.id = BIT(56) | sink << 8 | trace_id_of(job, cpu)}});
    }
}

static uint64_t time_of(size_t slice, size_t step)
{
    return START_NS + slice * (SLICE * STEP_NS + PAUSE_NS) + step * STEP_NS;
}

static uint32_t thread_on(const struct job *job, uint32_t cpu, size_t slice)
{
    return has(job, "moving") ? (uint32_t)((cpu + slice) % CPUS) : cpu;
}

/* False if no thread runs there in this slice. */
static bool encode_slice(struct job *job, uint32_t cpu, size_t slice)
{
    uint32_t number = thread_on(job, cpu, slice), tid = PID + number;
    struct thread *thread = &job->threads[number];
    const struct logged_thread *ran = &job->log.threads[number];
    struct etm_writer *writer = &job->threads[cpu].writer;
    size_t first = (slice - thread->first_slice) * SLICE, packets = 0, counted = 0, step = 0;
    if (slice < thread->first_slice || first >= ran->steps.count)
        return false;
    const uint64_t *steps = ran->steps.items + first;
    size_t left = ran->steps.count - first;
    if (!first)
        sideband(job, (struct sideband_record){.type = RECORD_ITRACE_START,
                                               .tid = tid,
                                               .cpu = cpu,
                                               .time = time_of(slice, 0)});
    etm_write_sync(writer);
    etm_write_timestamp(writer, time_of(slice, 0) / TICK_NS);
    uint64_t next = 0, delay = 0;
    while (step < min_u64(left, SLICE)) {
        if (thread->next_tick < ran->ticks.count &&
            ran->ticks.items[thread->next_tick].step == first + step) {
            etm_write_interrupt(writer, steps[step]);
            etm_write_timestamp(writer, time_of(slice, step) / TICK_NS);
            write_tick(job, tid, cpu, time_of(slice, step) + TIMER_NS / 2,
                       &ran->ticks.items[thread->next_tick++]);
            delay = TIMER_NS;
        }
        uint64_t ip = steps[step++];
        check(job, ip - job->text.p_vaddr < job->text.p_filesz);
        next = step < left ? steps[step] : ip + 4;
        uint32_t opcode = load_u32(job->code + (ip - job->text.p_vaddr));
        if (!etm_write_instruction(writer, tid, ip, opcode, next) ||
            ++packets % PACKETS_PER_TIMESTAMP)
            continue;
        etm_write_cycles(writer, (uint32_t)(2 * (step - counted)));
        counted = step;
        etm_write_timestamp(writer, (time_of(slice, step) + delay) / TICK_NS);
        if (has(job, "lossy") && !cpu && slice == 1 && packets == PACKETS_PER_TIMESTAMP) {
            etm_write_overflow(writer);
            etm_write_sync(writer);
        }
    }
    etm_write_interrupt(writer, next);
    etm_write_timestamp(writer, (time_of(slice, step) + delay) / TICK_NS);
    return true;
}

static void write_fragment(struct job *job, uint32_t cpu, size_t slice,
                           const struct etm_stream *streams, size_t count)
{
    struct buffer bytes = {0};
    if (has(job, "raw"))
        buffer_append(&bytes, streams->bytes, streams->size);
    else
        etm_write_frames(&bytes, streams, count, 11);
    uint64_t *offset = &job->threads[cpu].aux_offset, size = bytes.size;
    bool overwrites = has(job, "overwrite"), is_cut = has(job, "lossy") && !cpu && slice == 2;
    sideband(job, (struct sideband_record){.type = RECORD_AUX,
                                           .tid = PID + thread_on(job, cpu, slice),
                                           .cpu = cpu,
                                           .time = time_of(slice, SLICE) + 1 +
                                                   (job->log.tick_period ? TIMER_NS : 0),
                                           .aux = {*offset + (overwrites ? size : 0), size,
                                                   (has(job, "raw") ? FLAG_RAW : 0u) |
                                                       (overwrites ? PERF_AUX_FLAG_OVERWRITE : 0u) |
                                                       (is_cut ? PERF_AUX_FLAG_TRUNCATED : 0u)}});
    bool is_per_thread = has(job, "per-thread");
    struct aux_buffer buffer = {.queue = cpu,
                                .tid = is_per_thread ? PID + cpu : UNKNOWN_ID,
                                .cpu = is_per_thread ? UNKNOWN_ID : cpu,
                                .size = size,
                                .offset = *offset};
    check(job, !bytes.failed && perf_writer_aux(job->out, &buffer, bytes.bytes, &job->error));
    *offset += size;
    buffer_free(&bytes);
}

static bool write_slice(struct job *job, size_t slice)
{
    struct etm_stream streams[CPUS];
    uint32_t count = 0, last = 0;
    for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
        struct buffer *out = &job->threads[cpu].writer.out;
        buffer_truncate(out, 0);
        if (!encode_slice(job, cpu, slice))
            continue;
        streams[count++] = (struct etm_stream){trace_id_of(job, cpu), out->bytes, out->size};
        last = cpu;
        if (!has(job, "shared"))
            write_fragment(job, cpu, slice, &streams[count - 1], 1);
    }
    if (count && has(job, "shared"))
        write_fragment(job, last, slice, streams, count);
    return count;
}

static Elf *load_program(struct job *job, const char *path)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(open(path, O_RDONLY | O_CLOEXEC), ELF_C_READ_MMAP, NULL);
    GElf_Phdr segment;
    for (int index = 0; elf && gelf_getphdr(elf, index, &segment); index++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            job->text = segment;
        if (segment.p_type == PT_LOAD)
            job->end_of_data = align_up(segment.p_vaddr + segment.p_memsz, 4096);
    }
    check(job, job->text.p_filesz);
    job->code = (const uint8_t *)elf_rawfile(elf, NULL) + job->text.p_offset;
    return elf;
}

static size_t slices_of(const struct logged_thread *thread)
{
    return (thread->steps.count + SLICE - 1) / SLICE;
}

static void read_steps(struct job *job)
{
    for (char line[64], *rest; fgets(line, sizeof line, stdin);) {
        uint64_t thread = strtoull(line, &rest, 10);
        check(job,
              thread < CPUS && VEC_PUSH(&job->log.threads[thread].steps, strtoull(rest, NULL, 16)));
    }
}

static void read_log(struct job *job, const char *out)
{
    struct qemu_log *log = &job->log;
    log->code = job->code;
    log->text = (struct logged_range){job->text.p_vaddr, job->text.p_vaddr + job->text.p_filesz};
    log->first_tick = log->tick_period - SLICE / 2;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.truth", out);
    log->truth = fopen(path, "w");
    log->first_tid = PID;
    check(job, log->truth && log->tick_period % SLICE == 0 && qemu_log_read(log, stdin) &&
                   fclose(log->truth) == 0);
}

static void place_threads(struct job *job)
{
    size_t slices = 0, longest = 0;
    for (size_t i = 0; i < CPUS; i++)
        longest = max_u64(longest, slices_of(&job->log.threads[i]));
    for (size_t i = 0; i < CPUS; i++) {
        const struct logged_thread *ran = &job->log.threads[i];
        job->threads[i].writer.config = job->config;
        job->threads[i].first_slice = has(job, "in-turn")    ? slices
                                      : job->log.tick_period ? (ran->start + SLICE - 1) / SLICE
                                                             : longest - slices_of(ran);
        slices += slices_of(ran);
    }
}

int main(int count, char **arguments)
{
    if (count < 3)
        plant_fail("usage: write_etm PROGRAM OUT [OPTION...] < steps");
    struct job job = {.options = arguments + 3};
    job.version = has(&job, "v0") ? 0 : has(&job, "v2") ? 2 : 1;
    if (!has(&job, "no-context"))
        job.config = has(&job, "vmid") ? ETM_CONFIG_VMID : ETM_CONFIG_CONTEXT_ID;
    if (!has(&job, "no-timestamps") && !has(&job, "per-thread"))
        job.config |= ETM_CONFIG_TIMESTAMPS;
    if (has(&job, "cycles"))
        job.config |= ETM_CONFIG_CYCLES;
    Elf *elf = load_program(&job, arguments[1]);
    for (char **given = job.options; *given; given++)
        if (text_starts_with(*given, "ticks="))
            check(&job, text_to_u64(*given + strlen("ticks="), &job.log.tick_period));
    if (job.log.tick_period)
        read_log(&job, arguments[2]);
    else
        read_steps(&job);
    place_threads(&job);
    job.out = perf_writer_create(arguments[2], &(struct perf_writer_options){0}, &job.error);
    check(&job, job.out);
    write_events(&job);
    write_header(&job);
    write_process(&job, arguments[1]);
    for (size_t slice = 0; write_slice(&job, slice);)
        slice++;
    const struct perf_features features = {
        .arch_name = "aarch64", .arch = ARCH_AARCH64, .cpus_available = CPUS, .cpus_online = CPUS};
    check(&job, perf_writer_finish(job.out, &features, &job.error));
    perf_writer_destroy(job.out);
    elf_end(elf);
    for (size_t i = 0; i < CPUS; i++)
        buffer_free(&job.threads[i].writer.out);
    qemu_log_free(&job.log);
    return 0;
}
