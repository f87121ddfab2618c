/*
 * The numbers of the perf.data format. The kernel's header gives those that every supported
 * system has; the rest are here, so that what we read does not depend on where we were built.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/util.h"

enum record_type {
    RECORD_MMAP = 1,
    RECORD_LOST,
    RECORD_COMM,
    RECORD_EXIT,
    RECORD_THROTTLE,
    RECORD_UNTHROTTLE,
    RECORD_FORK,
    RECORD_READ,
    RECORD_SAMPLE,
    RECORD_MMAP2,
    RECORD_AUX,
    RECORD_ITRACE_START,
    RECORD_LOST_SAMPLES,
    RECORD_SWITCH,
    RECORD_SWITCH_CPU_WIDE,
    RECORD_NAMESPACES,
    RECORD_KSYMBOL,
    RECORD_BPF_EVENT,
    RECORD_CGROUP,
    RECORD_TEXT_POKE,
    RECORD_AUX_OUTPUT_HW_ID,
    RECORD_CALLCHAIN_DEFERRED,
    RECORD_HEADER_ATTR = 64,
    RECORD_HEADER_EVENT_TYPE,
    RECORD_HEADER_TRACING_DATA,
    RECORD_HEADER_BUILD_ID,
    RECORD_FINISHED_ROUND,
    RECORD_ID_INDEX,
    RECORD_AUXTRACE_INFO,
    RECORD_AUXTRACE,
    RECORD_AUXTRACE_ERROR,
    RECORD_THREAD_MAP,
    RECORD_CPU_MAP,
    RECORD_STAT_CONFIG,
    RECORD_STAT,
    RECORD_STAT_ROUND,
    RECORD_EVENT_UPDATE,
    RECORD_TIME_CONV,
    RECORD_HEADER_FEATURE,
    RECORD_COMPRESSED,
    RECORD_FINISHED_INIT,
    RECORD_COMPRESSED2,
    RECORD_TYPE_COUNT,
};

enum aux_kind {
    AUX_NONE,
    AUX_INTEL_PT,
    AUX_INTEL_BTS,
    AUX_CORESIGHT,
    AUX_ARM_SPE,
};

/* perf_event_attr at the largest size we know (144 bytes), with its flags as a plain word. */
struct event_attr {
    uint32_t type, size;
    uint64_t config;
    uint64_t period; /* a frequency with ATTR_FREQ */
    uint64_t sample_type, read_format, flags;
    uint32_t wakeup, breakpoint_type;
    uint64_t config1, config2, branch_sample_type, sample_regs_user;
    uint32_t sample_stack_user;
    int32_t clockid;
    uint64_t sample_regs_intr;
    uint32_t aux_watermark;
    uint16_t sample_max_stack, reserved;
    uint32_t aux_sample_size, aux_action;
    uint64_t sig_data, config3, config4;
};

#define ATTR_DISABLED BIT(0)
#define ATTR_INHERIT BIT(1)
#define ATTR_PINNED BIT(2)
#define ATTR_EXCLUSIVE BIT(3)
#define ATTR_EXCLUDE_USER BIT(4)
#define ATTR_EXCLUDE_KERNEL BIT(5)
#define ATTR_EXCLUDE_HV BIT(6)
#define ATTR_EXCLUDE_IDLE BIT(7)
#define ATTR_MMAP BIT(8)
#define ATTR_COMM BIT(9)
#define ATTR_FREQ BIT(10)
#define ATTR_ENABLE_ON_EXEC BIT(12)
#define ATTR_TASK BIT(13)
#define ATTR_WATERMARK BIT(14)
#define ATTR_PRECISE(level) ((uint64_t)(level) << 15)
#define ATTR_MMAP_DATA BIT(17)
#define ATTR_SAMPLE_ID_ALL BIT(18)
#define ATTR_EXCLUDE_HOST BIT(19)
#define ATTR_EXCLUDE_GUEST BIT(20)
#define ATTR_EXCLUDE_CALLCHAIN_KERNEL BIT(21)
#define ATTR_EXCLUDE_CALLCHAIN_USER BIT(22)
#define ATTR_MMAP2 BIT(23)
#define ATTR_COMM_EXEC BIT(24)
#define ATTR_USE_CLOCKID BIT(25)
#define ATTR_CONTEXT_SWITCH BIT(26)
#define ATTR_NAMESPACES BIT(28)
#define ATTR_AUX_OUTPUT BIT(31)
#define ATTR_CGROUP BIT(32)

/* sample_type and read_format bits that older kernel headers lack. */
#define SAMPLE_FIELD_CGROUP BIT(21)
#define SAMPLE_FIELD_DATA_PAGE_SIZE BIT(22)
#define SAMPLE_FIELD_CODE_PAGE_SIZE BIT(23)
#define SAMPLE_FIELD_WEIGHT_STRUCT BIT(24)
#define SAMPLE_FIELD_AUX BIT(20)
#define READ_FORMAT_LOST BIT(4)

/* The parts of our own feature section. Each has a version of its own. Never renumber. */
enum own_part_tag {
    PART_RECORDER = 1,    /* text, a "key=value" a line: source, frequency, warning, ... */
    PART_HEAP,            /* the allocation log */
    PART_CODE,            /* anonymous code captured while recording */
    PART_VDSO,            /* the vDSO's ELF image */
    PART_NAMESPACES,      /* pids as their containers know them */
    PART_CONTENT_HASHES,  /* of binaries that have no build-id */
    PART_JIT_NAMES,       /* perf map files and jitdump names as they were when recording ended */
    PART_FILE_IDENTITIES, /* the build-id or content hash of each mapped inode */
    PART_CLOCK_MAP,       /* a trace's clock against CLOCK_MONOTONIC */
    PART_USAGE,           /* the kernel's count of the target's CPU time */
    PART_SHARED_SPACES,   /* processes that use another's address space */
    PART_RUNTIME_NAMES,   /* the objects and code of Java and Python */
    PART_SLEEPS,          /* where threads were found asleep */
    PART_KERNEL,          /* the kernel's sampled functions, and where its data lies */
};
