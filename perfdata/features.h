/* What a recording says about the machine that made it. Anything may be absent: NULL or 0. */
#pragma once

#include "base/arch.h"
#include "base/vec.h"

struct build_id {
    uint8_t size;
    uint8_t bytes[20];
    /* What a longer id has beyond those, where it is known; perf.data has no room for it. */
    uint8_t rest_size;
    uint8_t rest[44];
};

struct build_id_entry {
    struct build_id id;
    bool kernel;
    const char *path;
};

struct cpu_place {
    uint32_t node, socket;
    uint32_t core; /* equal only for hyperthreads of one core; each UNKNOWN_ID if not recorded */
};

struct memory_range {
    uint64_t start, end; /* physical */
    uint32_t node;
};

struct pmu_entry {
    uint32_t type;
    const char *name;
    const char *cpus; /* on hybrid machines */
};

struct perf_features {
    const char *hostname, *os_release, *perf_version, *arch_name, *cpu_description, *cpu_id;
    enum arch arch;
    uint32_t cpus_available, cpus_online;
    uint32_t line_size;
    uint64_t total_memory_kb;
    SPAN(const char *) command_line;
    SPAN(struct build_id_entry) build_ids;
    SPAN(struct cpu_place) cpus;      /* by CPU number */
    SPAN(struct memory_range) memory; /* ascending */
    SPAN(struct pmu_entry) pmus;
};
