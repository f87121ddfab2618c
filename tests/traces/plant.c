#include "traces/plant.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    PMU_TYPE = 11,
    EVENT_COUNT = 2,
    SAMPLES_PER_ROUND = 4096,
};

struct cpu_stream {
    struct buffer pending;
    uint64_t offset;
    uint32_t tid;
};

struct plant {
    struct plant_machine machine;
    struct perf_writer *writer;
    struct error error;
    struct event_attr attrs[EVENT_COUNT];
    struct buffer record;
    struct cpu_stream *streams;
    uint64_t sample_count;
};

void plant_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _Exit(2);
}

static void check(const struct plant *plant, bool ok)
{
    if (!ok)
        plant_fail("%s", plant->error.kind ? plant->error.message : "out of memory");
}

static bool is_spe(const struct plant *plant)
{
    return plant->machine.format >= PLANT_SPE;
}

static uint64_t id_of(const struct plant *plant, uint32_t event, uint32_t cpu)
{
    return 100 + (uint64_t)event * plant->machine.cpus + cpu;
}

static void add_event(struct plant *plant, uint32_t index, const char *name, struct event_attr attr)
{
    attr.sample_type |=
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_ID;
    attr.read_format = PERF_FORMAT_ID;
    attr.flags |= ATTR_SAMPLE_ID_ALL | ATTR_INHERIT;
    if (index == 0)
        attr.flags |= ATTR_MMAP | ATTR_MMAP2 | ATTR_MMAP_DATA | ATTR_COMM | ATTR_TASK;
    uint64_t *ids = calloc(plant->machine.cpus, sizeof *ids);
    check(plant, ids);
    for (uint32_t cpu = 0; cpu < plant->machine.cpus; cpu++)
        ids[cpu] = id_of(plant, index, cpu);
    struct perf_event event = {
        .attr = attr, .name = name, .ids = {ids, plant->machine.cpus}, .group_leader = index};
    plant->attrs[index] = attr;
    check(plant, perf_writer_add_event(plant->writer, &event, &plant->error));
    free(ids);
}

static void add_sampling_events(struct plant *plant)
{
    struct event_attr attr = {
        .type = PMU_TYPE,
        .period = 4000,
        .flags = ATTR_FREQ,
        .sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_WEIGHT_STRUCT |
                       PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR,
    };
    if (plant->machine.format != PLANT_PEBS) {
        attr.config1 = plant->machine.least_latency;
        add_event(plant, 0, "ibs_op//", attr);
        return;
    }
    attr.type = PERF_TYPE_RAW;
    attr.flags |= ATTR_PRECISE(3);
    attr.config = 0x01cd;
    attr.config1 = 30;
    add_event(plant, PLANT_LOAD, "cpu/mem-loads,ldlat=30/P", attr);
    attr.config = 0x82d0;
    attr.config1 = 0;
    add_event(plant, PLANT_STORE, "cpu/mem-stores/P", attr);
}

static void start_spe(struct plant *plant)
{
    const struct plant_machine *machine = &plant->machine;
    add_event(plant, 0, "arm_spe_0/ts_enable=1,pa_enable=1/",
              (struct event_attr){.type = PMU_TYPE, .config = 3, .period = 1024});
    add_event(plant, 1, "dummy:u",
              (struct event_attr){.type = PERF_TYPE_SOFTWARE,
                                  .config = PERF_COUNT_SW_DUMMY,
                                  .period = 1,
                                  .flags = ATTR_CONTEXT_SWITCH});
    const struct time_conversion identity = {.valid = true, .multiplier = 1};
    check(plant, perf_writer_time_conversion(plant->writer, &identity, &plant->error));
    struct buffer *info = &plant->record;
    buffer_u64(info, AUX_ARM_SPE);
    if (machine->format == PLANT_SPE) {
        buffer_append(info, (uint64_t[]){PMU_TYPE, 1}, 16);
    } else {
        buffer_append(info, (uint64_t[]){2, 4, PMU_TYPE, machine->cpus}, 32);
        for (uint32_t cpu = 0; cpu < machine->cpus; cpu++)
            buffer_append(
                info, (uint64_t[]){0x1010101010101010, cpu, 3, machine->midr, PMU_TYPE, 1024}, 48);
    }
    check(plant, !info->failed && perf_writer_user_record(plant->writer, RECORD_AUXTRACE_INFO,
                                                          info->bytes, info->size, &plant->error));
}

struct plant *plant_create(const char *path, struct plant_machine machine)
{
    struct plant *plant = calloc(1, sizeof *plant);
    if (!plant || !machine.cpus || !machine.nodes || !machine.threads_per_core ||
        !machine.buffer_size)
        plant_fail("%s: cannot plant such a machine", path);
    plant->machine = machine;
    plant->streams = calloc(machine.cpus, sizeof *plant->streams);
    plant->writer = perf_writer_create(
        path, &(struct perf_writer_options){.compression_level = (int)machine.compression},
        &plant->error);
    check(plant, plant->streams && plant->writer);
    if (is_spe(plant))
        start_spe(plant);
    else
        add_sampling_events(plant);
    return plant;
}

void plant_sideband(struct plant *plant, struct sideband_record record)
{
    check(plant, perf_writer_sideband(plant->writer, &record, &plant->error));
}

void plant_task(struct plant *plant, uint32_t parent, uint32_t pid, uint32_t tid, const char *name,
                uint64_t time)
{
    struct sideband_record record = {.type = RECORD_FORK, .pid = pid, .tid = tid, .time = time};
    record.task.parent_pid = record.task.parent_tid = parent;
    if (parent)
        plant_sideband(plant, record);
    record.type = RECORD_COMM;
    record.comm = name;
    plant_sideband(plant, record);
}

void plant_mapping(struct plant *plant, uint32_t pid, uint64_t time, struct mmap_record mapping)
{
    uint16_t misc = mapping.protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA;
    plant_sideband(plant, (struct sideband_record){.type = RECORD_MMAP,
                                                   .misc = misc | PERF_RECORD_MISC_USER,
                                                   .pid = pid,
                                                   .tid = pid,
                                                   .time = time,
                                                   .mmap = mapping});
}

static void write_aux(struct plant *plant, uint32_t cpu, size_t size)
{
    struct cpu_stream *stream = &plant->streams[cpu];
    struct aux_buffer buffer = {
        .queue = cpu, .cpu = cpu, .tid = UNKNOWN_ID, .size = size, .offset = stream->offset};
    check(plant, !stream->pending.failed &&
                     perf_writer_aux(plant->writer, &buffer, stream->pending.bytes, &plant->error));
    stream->offset += size;
    memmove(stream->pending.bytes, stream->pending.bytes + size, stream->pending.size - size);
    buffer_truncate(&stream->pending, stream->pending.size - size);
}

static void write_switch(struct plant *plant, const struct plant_access *access)
{
    struct perf_event_header header = {RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, 48};
    /* The next task, then the trailer: the task that leaves, time, id and CPU. */
    uint64_t words[6] = {0,
                         access->pid | (uint64_t)access->tid << 32,
                         0,
                         access->time - 1,
                         id_of(plant, 1, access->cpu),
                         access->cpu};
    memcpy(words, &header, sizeof header);
    check(plant, perf_writer_records(plant->writer, words, sizeof words, &plant->error));
}

static void trace_access(struct plant *plant, const struct plant_access *access)
{
    struct cpu_stream *stream = &plant->streams[access->cpu];
    if ((plant->machine.without_context || plant->machine.host_ids) && stream->tid != access->tid)
        write_switch(plant, access);
    stream->tid = access->tid;
    plant_spe_record(&stream->pending, access,
                     plant->machine.without_context ? 0 : access->tid + plant->machine.host_ids);
    while (stream->pending.size >= plant->machine.buffer_size)
        write_aux(plant, access->cpu, plant->machine.buffer_size);
}

static void sample_access(struct plant *plant, const struct plant_access *access)
{
    bool is_pebs = plant->machine.format == PLANT_PEBS;
    uint32_t event = is_pebs && access->op == PLANT_STORE;
    bool is_load = access->op == PLANT_LOAD || access->op == PLANT_UPDATE;
    bool has_latency = is_load && (is_pebs || access->origin != FROM_L1);
    struct perf_sample sample = {.ip = access->ip,
                                 .time = access->time,
                                 .address = access->address,
                                 .id = id_of(plant, event, access->cpu),
                                 .period = access->period,
                                 .pid = access->pid,
                                 .tid = access->tid,
                                 .cpu = access->cpu,
                                 .weight = has_latency ? access->latency : 0,
                                 .data_source = plant_data_source(&plant->machine, access),
                                 .physical = access->physical};
    uint16_t misc = (access->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
                    (access->inexact ? 0 : PERF_RECORD_MISC_EXACT_IP);
    struct buffer *record = &plant->record;
    buffer_truncate(record, 0);
    perf_sample_encode(&plant->attrs[event], misc, &sample, record);
    check(plant, !record->failed && perf_writer_records(plant->writer, record->bytes, record->size,
                                                        &plant->error));
    if (++plant->sample_count % SAMPLES_PER_ROUND == 0)
        check(plant,
              perf_writer_user_record(plant->writer, RECORD_FINISHED_ROUND, "", 0, &plant->error));
}

void plant_access(struct plant *plant, const struct plant_access *access)
{
    if (access->cpu >= plant->machine.cpus)
        plant_fail("the machine has no CPU %u", access->cpu);
    if (is_spe(plant))
        trace_access(plant, access);
    else if (plant_ibs_keeps(&plant->machine, access))
        sample_access(plant, access);
    /* Each of PEBS's two events sees its half of an update. */
    if (plant->machine.format == PLANT_PEBS && access->op == PLANT_UPDATE) {
        struct plant_access store = *access;
        store.op = PLANT_STORE;
        store.origin = FROM_L1;
        sample_access(plant, &store);
    }
}

void plant_finish(struct plant *plant)
{
    static const char *const x86_ids[] = {"GenuineIntel,6,85,7", "AuthenticAMD,23,49,0",
                                          "AuthenticAMD,25,1,1", "AuthenticAMD,25,17,1",
                                          "AuthenticAMD,26,2,1"};
    const struct plant_machine *machine = &plant->machine;
    struct cpu_place *places = calloc(machine->cpus, sizeof *places);
    check(plant, places);
    for (uint32_t cpu = 0; cpu < machine->cpus; cpu++) {
        uint32_t node = cpu * machine->nodes / machine->cpus;
        places[cpu] = (struct cpu_place){node, node, cpu / machine->threads_per_core};
        if (plant->streams[cpu].pending.size)
            write_aux(plant, cpu, plant->streams[cpu].pending.size);
        buffer_free(&plant->streams[cpu].pending);
    }
    char midr[24], release[32];
    snprintf(release, sizeof release, "%u.%u.0", machine->kernel / 100, machine->kernel % 100);
    snprintf(midr, sizeof midr, "0x%016" PRIx64, machine->midr);
    struct pmu_entry pmus[] = {{PERF_TYPE_RAW, "cpu", NULL},
                               {PMU_TYPE, is_spe(plant) ? "arm_spe_0" : "ibs_op", NULL}};
    struct memory_range memory = {.end = BIT(32)};
    struct perf_features features = {
        .memory = {&memory, 1},
        .hostname = "planted",
        .os_release = release,
        .arch_name = is_spe(plant) ? "aarch64" : "x86_64",
        .arch = is_spe(plant) ? ARCH_AARCH64 : ARCH_X86_64,
        .cpu_id = is_spe(plant) ? midr : x86_ids[machine->format],
        .cpus_available = machine->cpus,
        .cpus_online = machine->cpus,
        .line_size = machine->line_size,
        .cpus = {places, machine->cpus},
        .pmus = {pmus, machine->format == PLANT_PEBS ? 1 : 2},
    };
    check(plant, perf_writer_finish(plant->writer, &features, &plant->error));
    perf_writer_destroy(plant->writer);
    buffer_free(&plant->record);
    free(places);
    free(plant->streams);
    free(plant);
}
