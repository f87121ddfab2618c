/* What the recorder remembers of each process and thread. A reused id replaces the old entry. */
#pragma once

#include "collect/events/kernel_records.h"
#include "collect/target/procfs.h"
#include "perfdata/writer.h"

struct address_range {
    uint64_t start, end;
};

typedef VEC(struct address_range) range_set; /* ascending and apart */

struct binary_range {
    uint64_t start, end;
    uint32_t build; /* as code_origin gives it */
};

struct process {
    uint32_t pid;
    bool is_described; /* the file has its mappings */
    bool is_gone;      /* from procfs */
    bool is_sampled, is_contained, has_kept_program;
    bool has_run_generated_code;
    uint64_t containers; /* that its binaries are from, as code_origin gives them */
    range_set generated_code, binary_code;
    VEC(struct binary_range) unsampled; /* in the order of their mapping */
    uint64_t last_page;                 /* of code that is in none of those */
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
bool range_set_add(range_set *set, uint64_t start, uint64_t end);
bool process_add_binary(struct process *process, struct binary_range range);

/* The build that was last mapped at the address, if that has had no sample yet; else UINT32_MAX. */
uint32_t process_first_sample(struct process *process, uint64_t address);
bool range_set_has(const range_set *set, uint64_t address);
bool processes_write_inner_ids(const struct processes *processes, struct perf_writer *writer,
                               struct error *error);
