/* Writes the Intel PT packets that a CPU would, for user-mode code. It shares nothing with ours. */
#pragma once

#include "base/buffer.h"

/* The bits of the intel_pt event's config. */
#define PT_PASS_THROUGH BIT(0)
#define PT_CYC BIT(1)
#define PT_POWER BIT(4)
#define PT_FUP_ON_PTW BIT(5)
#define PT_MTC BIT(9)
#define PT_TSC BIT(10)
#define PT_NO_RETURN_COMPRESSION BIT(11)
#define PT_PTW BIT(12)
#define PT_BRANCH BIT(13)
#define PT_EVENTS BIT(31)

enum {
    PT_MTC_SHIFT = 3,
    PT_TSC_PER_CRYSTAL = 50,
    PT_CORE_RATIO = 20, /* the core runs as fast as the TSC */
};

/* Set `config` and `psb_period`, zero the rest, and keep `tsc` current. */
struct pt_writer {
    uint64_t config;
    size_t psb_period;
    bool traces_kernel; /* as a few packets of code that no decoder has */
    bool has_long_tnts, defers_tips;
    uint64_t tsc;
    struct buffer bytes;
    size_t next_psb;
    bool is_enabled, in_transaction;
    uint64_t last_ip, last_cyc, last_mtc;
    uint64_t bits, deferred[4];
    unsigned bit_count, deferred_count;
    uint64_t returns[64];
    unsigned return_top, return_count;
};

struct pt_pebs_record {
    uint64_t ip, next_ip, address, source, latency;
    unsigned counter;
    const uint64_t *registers; /* NULL, or perf's AX to FLAGS and R8 to R15 */
};

/* Before each instruction: time, a PSB when due, and TIP.PGE if tracing was off. True for that. */
bool pt_write_arrival(struct pt_writer *writer, uint64_t ip);
void pt_write_conditional(struct pt_writer *writer, bool taken);
void pt_write_call(struct pt_writer *writer, uint64_t return_address);
void pt_write_indirect(struct pt_writer *writer, uint64_t to);
void pt_write_return(struct pt_writer *writer, uint64_t to);
void pt_write_syscall(struct pt_writer *writer);
/* Into the kernel, before the instruction at `ip`. */
void pt_write_interrupt(struct pt_writer *writer, uint64_t ip);
void pt_write_overflow(struct pt_writer *writer, uint64_t resume_ip);
void pt_write_ptwrite(struct pt_writer *writer, uint64_t ip, uint64_t payload);
void pt_write_transaction(struct pt_writer *writer, uint64_t ip, bool begins);
void pt_write_abort(struct pt_writer *writer, uint64_t ip, uint64_t handler);
void pt_write_pebs(struct pt_writer *writer, const struct pt_pebs_record *record);
/* A sleep and a wake-up, and a change of the interrupt flag and back, as far as they are traced. */
void pt_write_asides(struct pt_writer *writer, uint64_t ip);
void pt_write_flush(struct pt_writer *writer);
