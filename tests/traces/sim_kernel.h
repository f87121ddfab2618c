/*
 * A kernel with a PMU, behind the recorder's seam. It refuses what the real one refuses, and a
 * thread of its own fills the rings with a run of two threads that falsely share a line.
 */
#pragma once

#include <pthread.h>

#include "collect/system.h"

enum sim_cpu {
    SIM_SKYLAKE,
    SIM_SAPPHIRE,
    SIM_ALDER, /* CPUs 0 and 1 are big, 2 and 3 small */
    SIM_GRACEMONT,
    SIM_ZEN3,
    SIM_ZEN4,
    SIM_ZEN5,
    SIM_NEOVERSE,
    SIM_ETM4,
    SIM_ETE,
};

/* The described machines' sysfs must agree with these. */
enum {
    SIM_CPUS = 4, /* unless the settings say otherwise */
    SIM_TYPE_PT = 8,
    SIM_TYPE_ETM,
    SIM_TYPE_ATOM,
    SIM_TYPE_IBS,
    SIM_TYPE_SPE,
    SIM_FIRST_FD = 100000,
    SIM_OPEN_LIMIT = 4096,
};

struct sim_ring {
    struct perf_event_mmap_page *control;
    uint8_t *data, *aux;
    size_t size, aux_size;
    bool overwrites;
    uint64_t lost, aux_written;
};

struct sim_event {
    bool is_open, is_enabled;
    unsigned enablings;
    struct event_attr attr;
    uint64_t id;
    uint64_t counted; /* nanoseconds, in a crowd */
    int pid, cpu;
    struct sim_event *leader; /* itself if it is in no group */
    struct sim_ring own_ring, *ring;
};

struct sim_settings {
    uint64_t cpu;    /* enum sim_cpu */
    uint64_t kernel; /* 310 for 3.10 */
    uint64_t paranoid, capable, seccomp;
    uint64_t only_perfmon; /* it is capable by CAP_PERFMON, without CAP_SYS_ADMIN */
    uint64_t contained;    /* everything runs in a PID namespace */
    uint64_t exiting;      /* this thread exits once a group's leader is open on it */
    uint64_t locked_limit; /* bytes; 0 for none */
    uint64_t flood;        /* for a while the recorder is kept from reading */
    uint64_t snapshot;     /* SIGUSR2 comes half-way */
    uint64_t tenants;  /* the threads bump the block of tests/programs/tenants.c, in real time */
    uint64_t no_clock; /* the counter is not what the kernel keeps time by */
    /* Where each thread spends three of four ticks in an x86-64 kernel, and its RDI there. */
    uint64_t kernel_ips[2], arguments[2];
    uint64_t cpus, open_limit;
    uint64_t crowd;      /* every CPU is busy, for this many milliseconds: see sim_crowd.c */
    uint64_t pid;        /* whose threads those are, if it is not launched */
    uint64_t fight_from; /* from this millisecond on, two of them share the line */
    uint64_t tick_cost;  /* the nanoseconds that a tick takes the recorder; 0 to measure them */
    const char *program; /* the ELF file that the threads run */
};

struct sim_tally {
    uint64_t samples, lost, truncations, wraps, trace_bytes;
    uint64_t interrupts;  /* raised by PEBS records that went into a trace */
    uint64_t recorder_ns; /* its CPU time, in a crowd */
};

struct sim_crowd {
    uint64_t start;
    uint64_t woke, samples; /* the recorder's CPU time, and the tally, when it last slept */
};

struct sim_kernel {
    struct system system;
    struct sim_settings settings;
    pthread_mutex_t lock; /* guards all but the rings' memory, which is shared as the real one is */
    pthread_t player;
    struct sim_event *events;
    size_t event_count, first_free; /* how many were ever open at once; none before it is free */
    struct sim_crowd crowd;
    uint64_t last_id, locked, time;
    uint64_t booted; /* by CLOCK_MONOTONIC */
    int pid;
    int program_input; /* closed when the run is over, which ends the launched program */
    bool has_started, has_finished, is_flooding, is_stopping;
    struct sim_tally tally;
};

/* Set `settings`, `program_input` and the system's roots first. */
void sim_kernel_init(struct sim_kernel *kernel);
void sim_kernel_finish(struct sim_kernel *kernel);

/* 0, or the errno that perf_event_open would give. */
int sim_check_event(const struct sim_kernel *kernel, struct event_attr *attr, int pid, int cpu,
                    const struct sim_event *leader, unsigned long flags);
/* The kernel's clock as real time passes, for `tenants`. */
uint64_t sim_real_time(const struct sim_kernel *kernel);
/* The thread that fills the rings. */
void *sim_play(void *context);
/* In its place, for a crowd. */
void sim_crowd_sleep(struct sim_kernel *kernel, int timeout_ms);
/* The exec and the mappings with which sim_play begins. */
void sim_start_program(struct sim_kernel *kernel);
/* The address after the bump of the first or the second thread, on x86. */
uint64_t sim_after_bump(uint32_t thread);

static inline bool sim_is_trace(const struct event_attr *attr)
{
    return attr->type == SIM_TYPE_PT || attr->type == SIM_TYPE_ETM || attr->type == SIM_TYPE_SPE;
}

/* The counter runs at 2 GHz. */
static inline uint64_t sim_counter_at(uint64_t time)
{
    return 2 * (time - 1000000);
}
