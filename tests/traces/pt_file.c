#include <inttypes.h>

#include "decoder/pt/packet.h"
#include "perfdata/writer.h"
#include "symbols/binary/build_id.h"
#include "traces/pt_recording.h"

enum event {
    EVENT_PT,
    EVENT_SAMPLED,
    EVENT_TICKS,
    EVENT_LOADS,
    EVENT_STORES,
};

enum {
    PT_PMU = 8,
    PERF_IP = 8, /* among the registers */
    MOST_STREAMS = 64,
};

struct output {
    const struct pt_played *played;
    const struct pt_scenario *scenario;
    struct perf_writer *writer;
    struct error *error;
};

static uint64_t id_of(enum event event, size_t stream)
{
    return 100 * ((uint64_t)event + 1) + stream;
}

static bool has_event(const struct pt_scenario *scenario, enum event event)
{
    if (event == EVENT_TICKS)
        return scenario->tick_period && !scenario->ticks_in_trace;
    return event == EVENT_PT ||
           (event == EVENT_SAMPLED ? scenario->sample_period || scenario->in_samples
                                   : scenario->pebs_period != 0);
}

static struct event_attr attr_of(const struct pt_scenario *scenario, enum event event)
{
    struct event_attr attr = {
        .period = 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       (scenario->config & PT_TSC ? PERF_SAMPLE_TIME : 0) |
                       (scenario->cpus ? PERF_SAMPLE_CPU : 0),
        .flags =
            (scenario->kernel ? 0 : ATTR_EXCLUDE_KERNEL) | ATTR_EXCLUDE_HV | ATTR_SAMPLE_ID_ALL,
    };
    if (event == EVENT_PT) {
        attr.type = PT_PMU;
        attr.config = scenario->config | PT_PASS_THROUGH | PT_MTC_SHIFT << 14;
        attr.flags |= ATTR_MMAP | ATTR_MMAP2 | ATTR_COMM | ATTR_TASK |
                      (scenario->cpus ? ATTR_CONTEXT_SWITCH : 0);
    } else if (event == EVENT_SAMPLED) {
        attr.sample_type |= scenario->in_samples ? PERF_SAMPLE_AUX : 0;
    } else if (event == EVENT_TICKS && scenario->precise_ticks) {
        attr.sample_type |= PERF_SAMPLE_REGS_INTR;
        attr.sample_regs_intr = SNAPSHOT_REGISTERS;
        attr.flags |= ATTR_PRECISE(2);
    } else if (event == EVENT_TICKS) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
        attr.period = 2 * scenario->tick_period;
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = SNAPSHOT_REGISTERS;
        attr.sample_stack_user = sizeof((struct stepped_snapshot){0}.stack);
        attr.flags |= ATTR_EXCLUDE_KERNEL;
    } else {
        attr.sample_type |= scenario->ticks_in_trace ? PERF_SAMPLE_REGS_INTR : 0;
        attr.sample_regs_intr = scenario->ticks_in_trace ? SNAPSHOT_REGISTERS : 0;
        attr.type = PERF_TYPE_RAW;
        attr.config = event == EVENT_LOADS ? 0x05d0 : 0x06d0;
        attr.period = scenario->pebs_period;
        attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
        attr.flags |= ATTR_AUX_OUTPUT | ATTR_PRECISE(2);
    }
    return attr;
}

static uint32_t stream_cpu(const struct output *out, size_t stream)
{
    return out->scenario->cpus ? (uint32_t)stream : UNKNOWN_ID;
}

static uint32_t stream_tid(const struct output *out, size_t stream)
{
    return out->played->run->tids.items[out->scenario->cpus ? 0 : stream];
}

static bool write_events(const struct output *out)
{
    const char *const names[] = {"intel_pt//u", "cycles:u",
                                 out->scenario->precise_ticks ? "cycles:upp" : "cpu-clock:u",
                                 "mem-loads", "mem-stores"};
    size_t streams = out->played->streams.count;
    struct buffer index = {0};
    bool ok = streams <= MOST_STREAMS || FAIL(out->error, ERROR_LIMIT, "too many streams");
    buffer_u64(&index, 0);
    for (enum event which = EVENT_PT; ok && which <= EVENT_STORES; which++) {
        uint64_t ids[MOST_STREAMS];
        if (!has_event(out->scenario, which))
            continue;
        for (size_t i = 0; i < streams; i++) {
            ids[i] = id_of(which, i);
            const int64_t entry[] = {(int64_t)ids[i], (int64_t)i, (int32_t)stream_cpu(out, i),
                                     stream_tid(out, i)};
            buffer_append(&index, entry, sizeof entry);
        }
        struct perf_event event = {attr_of(out->scenario, which), names[which], NULL,
                                   .ids = {ids, streams}};
        ok = perf_writer_add_event(out->writer, &event, out->error);
    }
    ok = ok && (!index.failed || FAIL_MEMORY(out->error));
    if (ok)
        memcpy(index.bytes, &(uint64_t){index.size / 32}, 8);
    ok = ok &&
         perf_writer_user_record(out->writer, RECORD_ID_INDEX, index.bytes, index.size, out->error);
    buffer_free(&index);
    return ok;
}

static bool write_info(const struct output *out)
{
    const struct pt_scenario *scenario = out->scenario;
    bool is_snapshot = scenario->snapshot_size && !scenario->in_samples;
    const uint64_t clock[] = {AUX_INTEL_PT, PT_PMU, 1, 1, 0, 1};
    const uint64_t mode[] = {PT_TSC, PT_NO_RETURN_COMPRESSION, scenario->cpus ? 2 : 0, is_snapshot,
                             scenario->cpus != 0};
    const uint64_t rates[] = {PT_MTC, 0xf << 14, PT_TSC_PER_CRYSTAL, 1, PT_CYC, PT_CORE_RATIO};
    struct buffer info = {0}, filter = {0};
    if (scenario->filter_size)
        buffer_printf(&filter, "filter %#" PRIx64 "/%#" PRIx64 "@%s", scenario->filter_start,
                      scenario->filter_size, out->played->run->mappings.items[0].mmap.path);
    buffer_append(&info, clock, sizeof clock);
    buffer_append(&info, mode, sizeof mode);
    buffer_append(&info, rates, sizeof rates);
    buffer_u64(&info, filter.size);
    buffer_append(&info, buffer_text(&filter), filter.size ? filter.size + 1 : 0);
    buffer_align(&info, 8);
    buffer_u64(&info, (scenario->config & PT_EVENTS) != 0);
    struct time_conversion conversion = {.valid = true, .shift = 1, .multiplier = 1};
    bool ok = (!(info.failed || filter.failed) || FAIL_MEMORY(out->error)) &&
              perf_writer_time_conversion(out->writer, &conversion, out->error) &&
              perf_writer_user_record(out->writer, RECORD_AUXTRACE_INFO, info.bytes, info.size,
                                      out->error);
    buffer_free(&info);
    buffer_free(&filter);
    return ok;
}

static bool write_buffer(const struct output *out, struct buffer *records)
{
    bool ok = (!records->failed || FAIL_MEMORY(out->error)) &&
              perf_writer_records(out->writer, records->bytes, records->size, out->error);
    buffer_free(records);
    return ok;
}

/* Loads count on counter 0 and stores on 1. The record's own id names the event. */
static bool write_counters(const struct output *out, size_t stream, enum event event)
{
    uint64_t type = attr_of(out->scenario, event).sample_type;
    struct buffer record = {0};
    buffer_u32(&record, RECORD_AUX_OUTPUT_HW_ID);
    buffer_u16(&record, 0);
    buffer_u16(&record, (uint16_t)(32 + 8 * __builtin_popcountll(
                                                type & (PERF_SAMPLE_TIME | PERF_SAMPLE_CPU))));
    buffer_u64(&record, event - EVENT_LOADS);
    buffer_u32(&record, stream_tid(out, 0));
    buffer_u32(&record, stream_tid(out, stream));
    if (type & PERF_SAMPLE_TIME)
        buffer_u64(&record, out->played->sideband.items[0].time);
    if (type & PERF_SAMPLE_CPU)
        buffer_u64(&record, stream);
    buffer_u64(&record, id_of(event, stream));
    return write_buffer(out, &record);
}

static bool write_sample(const struct output *out, struct perf_sample sample, size_t stream)
{
    struct event_attr attr = attr_of(out->scenario, EVENT_SAMPLED);
    struct buffer record = {0};
    sample.pid = stream_tid(out, 0);
    sample.id = id_of(EVENT_SAMPLED, stream);
    perf_sample_encode(&attr, PERF_RECORD_MISC_USER, &sample, &record);
    return write_buffer(out, &record);
}

static bool write_tick(const struct output *out, const struct pt_sample *tick)
{
    struct event_attr attr = attr_of(out->scenario, EVENT_TICKS);
    struct stepped_snapshot snapshot = *tick->snapshot;
    snapshot.registers[PERF_IP] = tick->ip;
    struct registers registers = {SNAPSHOT_REGISTERS, (const uint8_t *)snapshot.registers,
                                  PERF_SAMPLE_REGS_ABI_64};
    struct perf_sample sample = {
        .ip = tick->ip,
        .time = tick->time,
        .pid = stepped_pid(out->played->run, tick->thread),
        .tid = tick->tid,
        .cpu = tick->cpu,
        .id = id_of(EVENT_TICKS, out->scenario->cpus ? tick->cpu : tick->thread),
        .user_registers = registers,
        .interrupt_registers = registers,
        .user_stack = {snapshot.stack, sizeof snapshot.stack}};
    struct buffer record = {0};
    perf_sample_encode(&attr,
                       PERF_RECORD_MISC_USER |
                           (out->scenario->precise_ticks ? PERF_RECORD_MISC_EXACT_IP : 0),
                       &sample, &record);
    return write_buffer(out, &record);
}

/* The kernel stops the trace before it hands a buffer over, so that ends with a whole packet. */
static uint64_t end_of_packets(const uint8_t *bytes, uint64_t size, uint64_t at, uint64_t least,
                               struct ipt_packet_context *context)
{
    for (struct ipt_packet packet;
         at < least && ipt_packet_read(context, bytes + at, size - at, &packet);)
        at += packet.size;
    return max_u64(at, least);
}

static bool write_trace(const struct output *out, size_t stream)
{
    const struct pt_scenario *scenario = out->scenario;
    const struct pt_writer *writer = &out->played->streams.items[stream].writer;
    const uint8_t *bytes = (const uint8_t *)writer->bytes.bytes;
    struct ipt_packet_context context = {0};
    bool ok = true;
    for (uint64_t start, end = 0; ok && end < writer->bytes.size;) {
        start = end;
        end = min_u64(end + scenario->buffer_size, writer->bytes.size);
        if (scenario->snapshot_size)
            start = end - min_u64(end, scenario->snapshot_size);
        else if (!scenario->straddles)
            end = end_of_packets(bytes, writer->bytes.size, start, end, &context);
        struct aux_buffer buffer = {0,
                                    (uint32_t)stream,
                                    stream_tid(out, stream),
                                    stream_cpu(out, stream),
                                    0,
                                    end - start,
                                    start,
                                    writer->tsc};
        struct perf_sample sample = {.time = pt_played_time(out->played) + end,
                                     .tid = buffer.tid,
                                     .cpu = buffer.cpu,
                                     .aux = {bytes + start, end - start}};
        ok = scenario->in_samples
                 ? write_sample(out, sample, stream)
                 : perf_writer_aux(out->writer, &buffer, bytes + start, out->error);
    }
    return ok;
}

static bool write_records(const struct output *out)
{
    const struct pt_played *played = out->played;
    bool ok = write_events(out) && write_info(out);
    VEC_EACH (record, &played->sideband)
        ok = ok && perf_writer_sideband(out->writer, record, out->error);
    for (size_t i = 0; ok && out->scenario->pebs_period && i < played->streams.count; i++)
        ok = write_counters(out, i, EVENT_LOADS) && write_counters(out, i, EVENT_STORES);
    VEC_EACH (at, &played->samples)
        ok =
            ok &&
            (at->snapshot
                 ? write_tick(out, at)
                 : write_sample(out,
                                (struct perf_sample){
                                    .ip = at->ip, .time = at->time, .tid = at->tid, .cpu = at->cpu},
                                at->cpu));
    for (size_t i = 0; ok && i < played->streams.count; i++)
        ok = write_trace(out, i);
    return ok;
}

bool pt_played_write(const struct pt_played *played, const char *path, struct error *error)
{
    struct output out = {played, played->scenario,
                         perf_writer_create(path, &(struct perf_writer_options){0}, error), error};
    uint32_t cpus = (uint32_t)max_u64(played->scenario->cpus, 1);
    struct pmu_entry pmu = {PT_PMU, "intel_pt", NULL};
    struct perf_features features = {.arch_name = "x86_64",
                                     .arch = ARCH_X86_64,
                                     .cpu_id = "GenuineIntel,6,190,0",
                                     .cpus_available = cpus,
                                     .cpus_online = cpus,
                                     .pmus = {&pmu, 1}};
    size_t vdso_size;
    const void *vdso = own_vdso(&vdso_size);
    bool ok = out.writer && write_records(&out) &&
              (!vdso || perf_writer_add_part(out.writer, PART_VDSO, 1, vdso, vdso_size, error)) &&
              perf_writer_finish(out.writer, &features, error);
    perf_writer_destroy(out.writer);
    return ok;
}
