/* What the recorder remembers of each process and thread. A reused id replaces the old entry. */
#pragma once

#include "collect/events/kernel_records.h"
#include "collect/target/procfs.h"
#include "perfdata/writer.h"

struct address_range {
    uint64_t start, end;
};

struct process {
    uint32_t pid;
    bool is_described; /* the file has its mappings */
    bool is_gone;      /* from procfs */
    bool is_sampled, is_contained;
    bool is_jvm, has_run_generated_code;
    uint64_t containers; /* that its binaries are from, as code_origin gives them */
    VEC(struct address_range) generated_code; /* ascending and apart */
};

struct processes {
    const struct system *system;
    struct table by_pid;
    struct table threads;
    struct buffer inner_ids; /* PART_NAMESPACES */
};

void processes_init(struct processes *processes, const struct system *system);
void processes_free(struct processes *processes);

/* These fail only without memory. A process's pointer holds until the next call. */
struct process *processes_get(struct processes *processes, uint32_t pid);
bool processes_see_fork(struct processes *processes, const struct sideband_record *fork);
bool processes_see_exec(struct processes *processes, uint32_t pid);
/* At a thread's first sample, notes the ids by which its container knows it. */
struct process *processes_see_sample(struct processes *processes,
                                     const struct sample_origin *sample);
bool process_add_generated_code(struct process *process, uint64_t start, uint64_t end);

bool process_has_generated_code(const struct process *process, uint64_t address);
bool processes_write_inner_ids(const struct processes *processes, struct perf_writer *writer,
                               struct error *error);
