/*
 * A machine whose CPUs are all busy, and which waits for no recorder. Its time passes only while
 * the recorder sleeps: by the sleep, and by what the recorder is taken to have spent since the
 * last.
 */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "traces/plant.h"
#include "traces/sim_output.h"

enum {
    NS_PER_MS = 1000000,
    /* With a thread of the program on its CPU, the recorder gets half of that. */
    SHARERS = 2,
    PLACES = 4096,
    WORDS = 64, /* registers, and then stack */
    STACK_START = 32,
};

static uint64_t own_cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
}

/* About as hard to compress as a compiler's: pointers that are new, that recur, and small numbers.
 */
static void make_words(uint64_t seed, uint64_t *words)
{
    for (size_t i = 0; i < WORDS; i++) {
        uint64_t draw = hash_u64(seed + i), choice = draw >> 60;
        words[i] = choice < 3   ? UINT64_C(0x7f0000000000) + (draw & 0xfffff8)
                   : choice < 7 ? UINT64_C(0x550000000000) + (hash_u64(draw & 31) & 0xfffff8)
                   : choice < 9 ? draw & 15
                                : 0;
    }
}

static void tick(struct sim_kernel *kernel, const struct sim_event *event, uint64_t time,
                 struct buffer *record)
{
    const struct event_attr *attr = &event->attr;
    uint32_t cpu = (uint32_t)event->cpu, pid = (uint32_t)kernel->pid;
    struct sim_thread thread = {.pid = pid, .tid = pid + (cpu ? cpu - 1 : 1000), .cpu = cpu};
    uint64_t words[WORDS], fight = kernel->settings.fight_from * NS_PER_MS;
    bool fights = fight && time - kernel->crowd.start >= fight && (cpu == 1 || cpu == 2);
    make_words(time, words);
    struct perf_sample sample = {
        .ip = fights ? sim_after_bump(cpu - 1) : 0x10000000 + 4 * (hash_u64(time) % PLACES),
        .time = time,
        .id = event->id,
        .period = attr->period,
        .pid = pid,
        .tid = thread.tid,
        .cpu = cpu,
        .user_registers = {attr->sample_regs_user, (uint8_t *)words, PERF_SAMPLE_REGS_ABI_64},
        .interrupt_registers = {attr->sample_regs_intr, (uint8_t *)words, PERF_SAMPLE_REGS_ABI_64},
        .user_stack = {(uint8_t *)(words + STACK_START), 8 * (WORDS - STACK_START)}};
    buffer_truncate(record, 0);
    perf_sample_encode(attr, PERF_RECORD_MISC_USER, &sample, record);
    kernel->tally.samples += sim_put_record(kernel, event, &thread, record);
}

/* A CPU runs one thread, so of the timers that follow threads only the first of them counts. */
static void run_for(struct sim_kernel *kernel, uint64_t duration)
{
    struct buffer record = {0};
    kernel->is_flooding = true;
    for (struct sim_event *event = kernel->events; event < kernel->events + kernel->event_count;
         event++) {
        if (!event->is_open || !event->is_enabled || !event->ring ||
            event->attr.config != PERF_COUNT_SW_CPU_CLOCK ||
            (event->pid != -1 && event->pid != kernel->pid))
            continue;
        uint64_t period = event->attr.period, at = period - event->counted % period;
        for (; at <= duration; at += period)
            tick(kernel, event, kernel->time + at, &record);
        event->counted += duration;
    }
    kernel->is_flooding = false;
    kernel->time += duration;
    buffer_free(&record);
}

void sim_crowd_sleep(struct sim_kernel *kernel, int timeout_ms)
{
    struct sim_crowd *crowd = &kernel->crowd;
    uint64_t spent = kernel->has_started ? own_cpu_time() - crowd->woke : 0;
    if (!kernel->has_started) {
        if (kernel->events->attr.flags & ATTR_ENABLE_ON_EXEC)
            sim_start_program(kernel);
        kernel->has_started = true;
        crowd->start = kernel->time;
    }
    if (kernel->has_finished)
        return;
    kernel->tally.recorder_ns += spent;
    uint64_t cost = kernel->settings.tick_cost;
    uint64_t busy = cost ? cost * (kernel->tally.samples - crowd->samples) : SHARERS * spent;
    uint64_t left = crowd->start + kernel->settings.crowd * NS_PER_MS - kernel->time;
    uint64_t duration = min_u64(left, busy + (uint64_t)timeout_ms * NS_PER_MS);
    crowd->samples = kernel->tally.samples;
    run_for(kernel, duration);
    kernel->has_finished = duration == left;
    if (kernel->has_finished)
        close(kernel->program_input);
    crowd->woke = own_cpu_time();
}
