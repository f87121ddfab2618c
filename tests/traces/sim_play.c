/* Two threads, on CPUs 1 and 2, each bump a word of one line; every open event sees its part. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/files.h"
#include "base/text.h"
#include "decoder/insn.h"
#include "traces/etm_writer.h"
#include "traces/plant.h"
#include "traces/pt_encoder.h"
#include "traces/sim_output.h"

/* The addresses are those of the program in tests/support/machines.py. */
enum {
    PAGE = 0x1000,
    TEXT = 0x400000,
    LOOP = 0x400100,
    LOOP_STRIDE = 0x40,
    COUNTERS = 0x401000,
    X86_DI = 5,
    X86_BUMP_SIZE = 8,
    ARM_LOOP_SIZE = 16,
    SLICES = 400,
    BUMPS = 50, /* in a slice of trace */
    BUMP_NS = 100,
    SAMPLED_SLICE_NS = 250000,
    SAMPLES_PER_SLICE = 3,
    RAW_TRACE = 0x100,
    ETE_IGNORE = 0x70, /* the packet that TRBE's driver pads with; frames need none */
    HOST_IDS = 70000,  /* how far the host's thread ids are from a PID namespace's */
};

struct play {
    struct sim_kernel *kernel;
    struct sim_thread threads[2];
    struct buffer program, bytes;
    uint64_t ticks[2];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `event` is a name being declared */
#define EACH_EVENT(event, kernel, thread)                                                          \
    for (struct sim_event *event = (kernel)->events;                                               \
         event < (kernel)->events + (kernel)->event_count; event++)                                \
        if (event->is_open && event->cpu == (int)(thread)->cpu && !(kernel)->is_stopping)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_counting(const struct sim_event *event)
{
    return event->is_enabled && event->leader->is_enabled;
}

static void tell(struct play *play, const struct sim_thread *thread, uint64_t flag, uint32_t type,
                 uint16_t misc)
{
    struct perf_event_header header = {type, misc, (uint16_t)play->bytes.size};
    play->kernel->time++;
    EACH_EVENT(event, play->kernel, thread)
    {
        if (is_counting(event) && (event->attr.flags & flag))
            sim_put_sideband(play->kernel, event, thread, header, buffer_text(&play->bytes));
    }
    buffer_truncate(&play->bytes, 0);
}

/* Of a file's code, or of anonymous data if there is no `path`. */
static void tell_mapping(struct play *play, uint64_t start, uint64_t size, uint64_t offset,
                         const char *path)
{
    const struct sim_thread *thread = play->threads;
    bool is_code = path != NULL;
    path = is_code ? path : "//anon";
    bool is_second_form = false;
    EACH_EVENT(event, play->kernel, thread)
    {
        is_second_form |= (event->attr.flags & ATTR_MMAP2) != 0;
    }
    struct stat file = {0};
    if (is_code && stat(path, &file) != 0)
        plant_fail("%s: cannot stat", path);
    struct buffer *body = &play->bytes;
    buffer_append(body, (uint32_t[]){thread->pid, thread->tid}, 8);
    buffer_append(body, (uint64_t[]){start, size, is_code ? offset : start}, 24);
    if (is_second_form) {
        buffer_append(body, (uint32_t[]){major(file.st_dev), minor(file.st_dev)}, 8);
        buffer_append(body, (uint64_t[]){file.st_ino, 0}, 16);
        buffer_u32(body, PROT_READ | (is_code ? PROT_EXEC : PROT_WRITE));
        buffer_u32(body, MAP_PRIVATE);
    }
    buffer_append(body, path, strlen(path) + 1);
    tell(play, thread, is_code ? ATTR_MMAP : ATTR_MMAP_DATA,
         is_second_form ? RECORD_MMAP2 : RECORD_MMAP,
         PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA));
}

static uint8_t trace_id(const struct play *play, const struct sim_thread *thread)
{
    return (uint8_t)(play->kernel->settings.kernel >= 603 ? 7 - thread->cpu
                                                          : 0x10 + 2 * thread->cpu);
}

static bool is_load_event(const struct event_attr *attr)
{
    return attr->config == 0x01cd || attr->config == 0x05d0;
}

static bool is_store_event(const struct event_attr *attr)
{
    return attr->config == 0x82d0 || attr->config == 0x02cd || attr->config == 0x06d0;
}

static void start_thread(struct play *play, const struct sim_thread *thread)
{
    struct sim_kernel *kernel = play->kernel;
    tell(play, thread, ATTR_CONTEXT_SWITCH, RECORD_SWITCH, 0);
    const struct perf_event_header start = {RECORD_ITRACE_START, 0, 8};
    const struct perf_event_header hardware_id = {RECORD_AUX_OUTPUT_HW_ID, 0, 8};
    EACH_EVENT(event, kernel, thread)
    {
        if (sim_is_trace(&event->attr))
            sim_put_sideband(kernel, event, thread, start, (uint32_t[]){thread->pid, thread->tid});
        if (event->attr.flags & ATTR_AUX_OUTPUT)
            sim_put_sideband(kernel, event, thread, hardware_id,
                             &(uint64_t){is_store_event(&event->attr)});
        if (event->attr.type == SIM_TYPE_ETM && kernel->settings.kernel >= 603)
            sim_put_sideband(kernel, event, thread, hardware_id,
                             &(uint64_t){trace_id(play, thread)});
    }
}

static void tell_real_code(struct play *play)
{
    struct buffer maps = {0};
    read_text(&maps, "/proc/%d/maps", play->kernel->pid);
    for (char *rest = maps.bytes, *line; rest && (line = text_next_line(&rest));) {
        uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
        if (text_starts_with(line, " r-xp ") && strchr(line, '/'))
            tell_mapping(play, start, end - start, strtoull(line + 6, NULL, 16), strchr(line, '/'));
    }
    buffer_free(&maps);
}

/* Waits for the launched program's second block, and turns the threads on a line of it. */
static void move_into_block(struct play *play)
{
    struct sim_kernel *kernel = play->kernel;
    struct buffer note = {0};
    for (unsigned pauses = 0; !read_text(&note, "block") && sim_pause(kernel, &pauses, "a block");)
        ;
    uint64_t line = align_up(strtoull(buffer_text(&note), NULL, 16), 64);
    buffer_free(&note);
    tell_real_code(play);
    tell_mapping(play, line - line % PAGE, PAGE, 0, NULL);
    play->threads[0].word = line;
    play->threads[1].word = line + 8;
    kernel->time = sim_real_time(kernel);
}

static void start_process(struct play *play)
{
    uint32_t pid = (uint32_t)play->kernel->pid;
    for (uint32_t i = 0; i < COUNT_OF(play->threads); i++)
        play->threads[i] =
            (struct sim_thread){pid, pid + i, 1 + i, LOOP + i * LOOP_STRIDE, COUNTERS + 8 * i};
    const struct sim_thread *first = play->threads, *second = first + 1;
    for (size_t i = 0; i < play->kernel->event_count; i++)
        if (play->kernel->events[i].attr.flags & ATTR_ENABLE_ON_EXEC)
            play->kernel->events[i].is_enabled = true;
    buffer_append(&play->bytes, (uint32_t[]){first->pid, first->tid}, 8);
    buffer_append(&play->bytes, "bumper", 7);
    tell(play, first, ATTR_COMM, RECORD_COMM,
         play->kernel->settings.kernel >= 316 ? PERF_RECORD_MISC_COMM_EXEC : 0);
    tell_mapping(play, TEXT, PAGE, 0, play->kernel->settings.program);
    tell_mapping(play, COUNTERS, PAGE, 0, NULL);
    buffer_append(&play->bytes, (uint32_t[]){first->pid, first->pid, second->tid, first->tid}, 16);
    buffer_u64(&play->bytes, play->kernel->time);
    tell(play, first, ATTR_TASK, RECORD_FORK, 0);
    if (play->kernel->settings.tenants)
        move_into_block(play);
    start_thread(play, first);
    start_thread(play, second);
}

void sim_start_program(struct sim_kernel *kernel)
{
    struct play play = {.kernel = kernel};
    start_process(&play);
    buffer_free(&play.bytes);
}

uint64_t sim_after_bump(uint32_t thread)
{
    return LOOP + thread * LOOP_STRIDE + X86_BUMP_SIZE;
}

static struct plant_access access_of(const struct play *play, const struct sim_thread *thread,
                                     bool is_store)
{
    bool is_arm = play->kernel->system.arch == ARCH_AARCH64;
    return (struct plant_access){.op = is_store ? PLANT_STORE : PLANT_LOAD,
                                 .origin = is_store ? FROM_L1 : FROM_HITM,
                                 .tid = thread->tid,
                                 .latency = is_store ? 8 : 250,
                                 .ip = thread->loop + (!is_arm    ? 0
                                                       : is_store ? 8
                                                                  : 4),
                                 .address = thread->word};
}

static void take_sample(struct play *play, const struct sim_event *event,
                        const struct sim_thread *thread, unsigned turn)
{
    static const uint8_t zeros[512];
    const struct event_attr *attr = &event->attr;
    struct sim_kernel *kernel = play->kernel;
    bool is_ibs = attr->type == SIM_TYPE_IBS, is_timer = attr->type == PERF_TYPE_SOFTWARE;
    bool is_access = is_ibs ? turn != 2 : is_load_event(attr) || is_store_event(attr);
    if (is_timer ? attr->config != PERF_COUNT_SW_CPU_CLOCK || !attr->period || turn
                 : !is_ibs && !(attr->flags & ATTR_PRECISE(3)))
        return;
    struct plant_access access = access_of(play, thread, is_ibs ? turn == 1 : is_store_event(attr));
    access.op = is_access ? access.op : PLANT_OTHER;
    struct plant_machine machine = {.format = !is_ibs                            ? PLANT_PEBS
                                              : kernel->settings.cpu == SIM_ZEN3 ? PLANT_IBS_ZEN3
                                                                                 : PLANT_IBS_ZEN4,
                                    .kernel = (uint32_t)kernel->settings.kernel,
                                    .least_latency = is_ibs ? attr->config1 & 0xfff : 0};
    if (!plant_ibs_keeps(&machine, &access))
        return;
    struct perf_sample sample = {
        .ip = access.ip + (is_timer ? X86_BUMP_SIZE : 0),
        .time = kernel->time + turn,
        .address = is_access ? access.address : 0,
        .id = event->id,
        .period = is_timer ? attr->period : 1000,
        .pid = thread->pid,
        .tid = thread->tid,
        .cpu = thread->cpu,
        .weight = access.op == PLANT_LOAD ? access.latency : 0,
        .data_source = plant_data_source(&machine, &access),
        .physical = is_access ? access.address + 0x10000000 : 0,
        .user_registers = {attr->sample_regs_user, zeros, PERF_SAMPLE_REGS_ABI_64},
        .interrupt_registers = {attr->sample_regs_intr, zeros, PERF_SAMPLE_REGS_ABI_64},
        .user_stack = {zeros, attr->sample_stack_user}};
    uint16_t misc = PERF_RECORD_MISC_USER | (is_timer ? 0 : PERF_RECORD_MISC_EXACT_IP);
    uint64_t user[64] = {[X86_IP] = sample.ip}, interrupted[64] = {0};
    size_t number = thread != play->threads;
    if (is_timer && kernel->settings.kernel_ips[number] && play->ticks[number]++ % 4) {
        interrupted[X86_DI] = kernel->settings.arguments[number];
        sample.ip = interrupted[X86_IP] = kernel->settings.kernel_ips[number];
        sample.user_registers.values = (const uint8_t *)user;
        sample.interrupt_registers.values = (const uint8_t *)interrupted;
        misc = PERF_RECORD_MISC_KERNEL;
    }
    if (attr->flags & (misc == PERF_RECORD_MISC_KERNEL ? ATTR_EXCLUDE_KERNEL : ATTR_EXCLUDE_USER) &&
        is_timer)
        return;
    perf_sample_encode(attr, misc, &sample, &play->bytes);
    kernel->tally.samples +=
        sim_put_record(kernel, event, thread, &play->bytes) && thread->pid == play->threads->pid;
    buffer_truncate(&play->bytes, 0);
}

static void trace_spe(struct play *play, const struct sim_event *event,
                      const struct sim_thread *thread)
{
    const struct sim_settings *settings = &play->kernel->settings;
    uint64_t config = event->attr.config, least_latency = event->attr.config2 & 0xfff;
    for (unsigned i = 0; i < BUMPS; i++) {
        struct plant_access access = access_of(play, thread, i % 2);
        access.time =
            config & BIT(0) ? sim_counter_at(play->kernel->time + (uint64_t)i * BUMP_NS) : 0;
        access.physical = config & BIT(1) ? access.address + 0x10000000 : 0;
        bool passes = !bits_of(config, 32, 34) || (config & BIT(33 + i % 2));
        if (passes && access.latency >= least_latency)
            plant_spe_record(&play->bytes, &access,
                             settings->capable ? thread->tid + (settings->contained ? HOST_IDS : 0)
                                               : 0);
    }
}

static void trace_pt(struct play *play, const struct sim_event *event,
                     const struct sim_thread *thread)
{
    /* A record that holds anything else needs an interrupt, in which the kernel adds it. */
    const uint64_t in_hardware =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
        PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC |
        PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_WEIGHT | SAMPLE_FIELD_WEIGHT_STRUCT;
    bool has_pebs = false, interrupts = false;
    EACH_EVENT(member, play->kernel, thread)
    {
        if (member->leader != event || !(member->attr.flags & ATTR_AUX_OUTPUT))
            continue;
        has_pebs = true;
        interrupts |= (member->attr.sample_type & ~in_hardware) || (member->attr.flags & ATTR_FREQ);
    }
    struct pt_writer writer = {.config = event->attr.config, .psb_period = 16 << 10};
    for (unsigned i = 0; i < BUMPS; i++) {
        writer.tsc = sim_counter_at(play->kernel->time + (uint64_t)i * BUMP_NS);
        pt_write_arrival(&writer, thread->loop);
        uint64_t branch = thread->loop + X86_BUMP_SIZE;
        play->kernel->tally.interrupts += interrupts && i % 10 < 2;
        if (has_pebs && i % 10 < 2)
            pt_write_pebs(&writer, &(struct pt_pebs_record){thread->loop, branch, thread->word,
                                                            i % 2 ? 1 : 6, 250, i % 2, NULL});
        pt_write_arrival(&writer, branch);
        pt_write_conditional(&writer, true);
    }
    pt_write_interrupt(&writer, thread->loop);
    pt_write_flush(&writer);
    buffer_append(&play->bytes, writer.bytes.bytes, writer.bytes.size);
    buffer_free(&writer.bytes);
}

static void trace_etm(struct play *play, const struct sim_event *event,
                      const struct sim_thread *thread)
{
    uint64_t config = event->attr.config;
    if (play->kernel->settings.kernel >= 703 && bits_of(config, 4, 7))
        config |= BIT(28);
    /* The driver leaves out ids that would be the host's. */
    if (play->kernel->settings.contained)
        config &= ~(BIT(14) | BIT(15));
    struct etm_writer writer = {.config = (config & BIT(14) ? ETM_CONFIG_CONTEXT_ID : 0u) |
                                          (config & BIT(15) ? ETM_CONFIG_VMID : 0u) |
                                          (config & BIT(28) ? ETM_CONFIG_TIMESTAMPS : 0u)};
    etm_write_sync(&writer);
    for (unsigned i = 0; i < BUMPS; i++) {
        etm_write_timestamp(&writer, sim_counter_at(play->kernel->time + (uint64_t)i * BUMP_NS));
        for (uint64_t at = 0; at < ARM_LOOP_SIZE; at += 4)
            etm_write_instruction(
                &writer, thread->tid, thread->loop + at,
                load_u32((const uint8_t *)play->program.bytes + (thread->loop + at - TEXT)),
                thread->loop + (at + 4) % ARM_LOOP_SIZE);
    }
    etm_write_interrupt(&writer, thread->loop);
    struct etm_stream stream = {trace_id(play, thread), writer.out.bytes, writer.out.size};
    if (play->kernel->settings.cpu == SIM_ETE)
        buffer_append(&play->bytes, stream.bytes, stream.size);
    else
        etm_write_frames(&play->bytes, &stream, 1, stream.size);
    while (play->bytes.size % 16 && !play->bytes.failed)
        buffer_u8(&play->bytes, ETE_IGNORE);
    buffer_free(&writer.out);
}

/* True if the slice was traced. */
static bool run_slice(struct play *play, const struct sim_thread *thread)
{
    struct sim_kernel *kernel = play->kernel;
    bool is_traced = false;
    EACH_EVENT(event, kernel, thread)
    {
        uint32_t type = event->attr.type;
        if (sim_is_trace(&event->attr)) {
            (type == SIM_TYPE_SPE  ? trace_spe
             : type == SIM_TYPE_PT ? trace_pt
                                   : trace_etm)(play, event, thread);
            kernel->time += (uint64_t)BUMPS * BUMP_NS;
            sim_put_trace(kernel, event, thread, &play->bytes,
                          kernel->settings.cpu == SIM_ETE ? RAW_TRACE : 0);
            kernel->time -= (uint64_t)BUMPS * BUMP_NS;
            buffer_truncate(&play->bytes, 0);
            is_traced = true;
        } else if (is_counting(event) && !(event->attr.flags & ATTR_AUX_OUTPUT)) {
            for (unsigned turn = 0; turn < SAMPLES_PER_SLICE && !kernel->is_stopping; turn++)
                take_sample(play, event, thread, turn);
            const struct sim_thread outsider = {1, 1, thread->cpu, LOOP, COUNTERS};
            if (event->pid == -1 && !kernel->is_stopping)
                take_sample(play, event, &outsider, 0);
        }
    }
    return is_traced;
}

static void ask_for_snapshot(struct sim_kernel *kernel)
{
    const struct sim_event *event = kernel->events;
    while (!event->is_open || !sim_is_trace(&event->attr))
        event++;
    unsigned before = event->enablings, pauses = 0;
    kill(getpid(), SIGUSR2);
    while (event->enablings == before && sim_pause(kernel, &pauses, "a snapshot"))
        ;
}

void *sim_play(void *context)
{
    struct sim_kernel *kernel = context;
    struct play play = {.kernel = kernel};
    struct error error;
    if (!file_slurp(kernel->settings.program, 1 << 20, &play.program, &error))
        plant_fail("%s", error.message);
    pthread_mutex_lock(&kernel->lock);
    start_process(&play);
    for (unsigned slice = 0; slice < SLICES && !kernel->is_stopping; slice++) {
        kernel->is_flooding = kernel->settings.flood && slice >= 20 && slice < SLICES - 40;
        if (kernel->settings.snapshot && slice == SLICES / 2)
            ask_for_snapshot(kernel);
        kernel->time += BUMP_NS;
        run_slice(&play, &play.threads[0]);
        kernel->time += run_slice(&play, &play.threads[1]) ? BUMPS * BUMP_NS : SAMPLED_SLICE_NS;
    }
    for (unsigned pauses = 0; kernel->settings.tenants && sim_real_time(kernel) < kernel->time &&
                              sim_pause(kernel, &pauses, "the time");)
        ;
    kernel->has_finished = true;
    kernel->is_flooding = false;
    pthread_mutex_unlock(&kernel->lock);
    close(kernel->program_input);
    buffer_free(&play.program);
    buffer_free(&play.bytes);
    return NULL;
}
