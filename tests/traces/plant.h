/* Writes PEBS, IBS and SPE recordings whose answers are known. Any failure ends the program. */
#pragma once

#include "perfdata/writer.h"

enum plant_format {
    PLANT_PEBS,
    PLANT_IBS_ZEN3,
    PLANT_IBS_ZEN4,
    PLANT_SPE,
    PLANT_SPE_V2
};
enum plant_op {
    PLANT_LOAD,
    PLANT_STORE,
    PLANT_OTHER
};

/* Where a load's data came from; each format says it as well as its hardware can. */
enum plant_origin {
    FROM_L1,
    FROM_L2,
    FROM_LLC,
    FROM_DRAM,
    FROM_HITM,
    FROM_REMOTE_HITM,
    FROM_REMOTE_DRAM,
    FROM_COUNT,
};

struct plant_machine {
    enum plant_format format;
    uint32_t cpus, nodes, threads_per_core, line_size; /* neighbouring CPUs share cores and nodes */
    uint64_t midr;
    uint64_t buffer_size; /* SPE: bytes in each AUX buffer, wherever that cuts a record */
    bool without_context; /* SPE: switch records name the threads */
};

#define PLANT_MACHINE(of_format)                                                                   \
    ((struct plant_machine){of_format, 16, 1, 1, 64, 0x410fd0c0, 128 * 1024, false})

struct plant_access {
    enum plant_op op;
    enum plant_origin origin;
    uint32_t pid, tid, cpu, latency;
    uint64_t time, ip, address, physical, period;
    bool locked, kernel, inexact;
};

struct plant;

struct plant *plant_create(const char *path, struct plant_machine machine);
void plant_sideband(struct plant *plant, struct sideband_record record);
/* A new thread, or a new process if `tid` is `pid`. */
void plant_task(struct plant *plant, uint32_t parent, uint32_t pid, uint32_t tid, const char *name,
                uint64_t time);
void plant_mapping(struct plant *plant, uint32_t pid, uint64_t time, struct mmap_record mapping);
/* The segments and .bss of a real ELF file, moved by `base`, as the kernel would map them. */
void plant_elf(struct plant *plant, uint32_t pid, uint64_t time, const char *path, uint64_t base);
/* In the order of time. */
void plant_access(struct plant *plant, const struct plant_access *access);
/* Also frees the plant. */
void plant_finish(struct plant *plant);

_Noreturn void plant_fail(const char *format, ...) PRINTF_LIKE(1);

/* How each format spells an access. */
uint64_t plant_data_source(enum plant_format format, const struct plant_access *access);
void plant_spe_record(struct buffer *out, const struct plant_access *access, bool with_context);
