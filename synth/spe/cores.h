/* What a data-source packet means, which each maker of cores decides for itself. */
#pragma once

#include "perfdata/file.h"
#include "synth/dialect.h"

struct spe_cores {
    VEC(uint8_t) by_cpu;   /* enum dialect; empty if one MIDR stands for all */
    enum dialect shared;   /* for any other CPU, and for buffers that follow a thread */
    uint64_t unknown_midr; /* of a core that has no known dialect, or 0 */
};

/* From either version of the metadata. Free `by_cpu` afterwards. False without memory. */
bool spe_cores_read(const struct perf_file *file, struct spe_cores *cores,
                    struct warnings *warnings);
enum dialect spe_dialect_of_cpu(const struct spe_cores *cores, uint32_t cpu);

/* What a load or store record says, small enough to be a cache's key. */
struct spe_access {
    uint32_t events;
    uint16_t source;
    uint8_t operation;
    uint8_t dialect; /* DIALECT_NONE also for a record without a data-source packet */
};

/* As perf's data_src. Events fill in what the data source leaves open. */
uint64_t spe_data_source(struct spe_access access);
