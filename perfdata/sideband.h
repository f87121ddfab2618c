/* The records that are not samples, parsed. Every list is ordered by time, ties in file order. */
#pragma once

#include "perfdata/features.h"
#include "perfdata/format.h"

/*
 * perf wants records nearly in order of time, so one for a mapping that the recorder found late has
 * the time of the finding. In place of a generation it has this bit and its true time.
 */
#define GENERATION_IS_TIME BIT(63)

struct mmap_record {
    uint64_t start, length, file_offset;
    uint64_t inode, generation;
    uint32_t major, minor;
    uint32_t protection, flags; /* PROT_* and MAP_*; for MMAP, what its misc bits imply */
    struct {
        uint8_t size;
        uint8_t bytes[20];
    } build_id;
    const char *path;
};

struct sideband_record {
    uint16_t type; /* enum record_type; MMAP2 is given as RECORD_MMAP */
    uint16_t misc;
    uint32_t pid, tid, cpu; /* UNKNOWN_ID where absent; the kernel's mappings have no pid */
    uint64_t time;          /* 0 for the state at the start */
    union {
        struct mmap_record mmap;
        const char *comm;
        uint64_t lost; /* for writing LOST */
        struct {
            uint32_t parent_pid, parent_tid;
        } task; /* FORK, EXIT; for writing SWITCH_CPU_WIDE, the other task */
        struct {
            uint64_t offset, size, flags;
        } aux;
        struct {
            uint64_t id;
            uint32_t event;
        } hardware_id;
        struct {
            uint64_t address;
            uint32_t length;
            bool removed;
            const char *name;
        } ksymbol;
        struct {
            uint64_t address;
            uint16_t old_size, new_size;
            const uint8_t *old_bytes, *new_bytes;
        } text_poke;
        struct {
            uint64_t id;
            const char *path;
        } cgroup;
        struct {
            uint64_t ipc, pid, mount; /* inode numbers */
        } namespaces;
    };
};

/* From `time` on, `cpu` runs this task (SWITCH, SWITCH_CPU_WIDE, ITRACE_START, sched_switch). */
struct switch_record {
    uint64_t time;
    uint32_t cpu;
    uint32_t pid, tid; /* UNKNOWN_ID after a switch-out that does not name the next task */
};

/* One AUXTRACE record. */
struct aux_buffer {
    uint32_t stream; /* which of the recording's files holds it */
    uint32_t queue, tid, cpu;
    uint64_t position, size; /* of the trace bytes, padding included */
    uint64_t offset;         /* in the queue's own byte stream */
    uint64_t reference;
};

struct time_conversion {
    bool valid, wraps;
    uint64_t shift, multiplier, zero, cycles, mask;
};

/* A TSC or generic-timer count as perf time. */
static inline uint64_t time_from_counter(const struct time_conversion *by, uint64_t count)
{
    if (by->wraps)
        count = by->cycles + ((count - by->cycles) & by->mask);
    uint64_t low = count & (BIT(by->shift) - 1);
    return by->zero + (count >> by->shift) * by->multiplier + ((low * by->multiplier) >> by->shift);
}
