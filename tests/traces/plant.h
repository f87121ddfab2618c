/* Writes PEBS, IBS and SPE recordings whose answers are known. Any failure ends the program. */
#pragma once

#include "perfdata/writer.h"

enum plant_format {
    PLANT_PEBS,
    PLANT_IBS_ZEN2,
    PLANT_IBS_ZEN3,
    PLANT_IBS_ZEN4,
    PLANT_IBS_ZEN5,
    PLANT_SPE,
    PLANT_SPE_V2
};
enum plant_op {
    PLANT_LOAD,
    PLANT_STORE,
    PLANT_OTHER,
    PLANT_UPDATE, /* one instruction that loads and stores, such as x86's `inc` or Arm's `ldadd` */
};

/* Where a load's data came from; each format says it as well as its hardware can. */
enum plant_origin {
    FROM_L1,
    FROM_L2,
    FROM_LLC,
    FROM_DRAM,
    FROM_HITM, /* a core that shares the last-level cache */
    FROM_REMOTE_HITM,
    FROM_REMOTE_DRAM,
    FROM_OWN_LLC,     /* a modified line that the core itself had evicted */
    FROM_GROUP_HITM,  /* another core group or cluster of the node */
    FROM_GROUP_OWNED, /* the same, after a third core has read the line */
    FROM_COUNT,
};

struct plant_machine {
    enum plant_format format;
    uint32_t cpus, nodes, threads_per_core, line_size; /* neighbouring CPUs share cores and nodes */
    uint64_t midr;
    uint64_t buffer_size;   /* SPE: bytes in each AUX buffer, wherever that cuts a record */
    bool without_context;   /* SPE: switch records name the threads */
    uint32_t host_ids;      /* SPE: added to the ids in context packets, as in a PID namespace */
    uint32_t kernel;        /* IBS: 601 for Linux 6.1, which spells levels in the old way alone */
    uint32_t compression;   /* zstd's level */
    uint32_t least_latency; /* IBS on Zen 5: ldlat */
};

#define PLANT_MACHINE(of_format)                                                                   \
    ((struct plant_machine){of_format, 16, 1, 1, 64, 0x410fd0c0, 128 * 1024, .kernel = 612})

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
uint64_t plant_data_source(const struct plant_machine *machine, const struct plant_access *access);
/* Whether IBS keeps the access; `least_latency` brings the L3 filter with it. */
bool plant_ibs_keeps(const struct plant_machine *machine, const struct plant_access *access);
/* A `context` of 0 is left out. */
void plant_spe_record(struct buffer *out, const struct plant_access *access, uint32_t context);
