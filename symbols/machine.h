/*
 * The recorded machine over time: its threads, address spaces and binaries. Nothing is replayed:
 * every question carries its time. All functions are thread-safe; results live with the machine.
 */
#pragma once

#include "perfdata/file.h"
#include "symbols/given_code.h"
#include "symbols/jit/runtime_names.h"
#include "symbols/kernel/patch_sites.h"

struct machine;
struct binary;
struct member_set;
struct shelf;

/* Where else to look for binaries and symbols. Each may be NULL. */
struct symbol_paths {
    const char *symfs, *vmlinux, *kallsyms;
    const char *build_id_cache;        /* default: ~/.debug */
    const struct member_set *unpacked; /* of an opened archive, searched first */
    const given_code_list *given_code; /* all the code of a bare trace; it outlives the machine */
    const char *held;                  /* a folder of a live recorder's open files, searched last */
    struct shelf *shelf;               /* which has the binaries, and outlives the machine */
};

enum mapping_kind {
    MAPPING_FILE,
    MAPPING_ANONYMOUS,
    MAPPING_HEAP,
    MAPPING_STACK,
    MAPPING_SHARED_MEMORY, /* shared anonymous, POSIX, SysV, memfd, huge pages */
    MAPPING_VDSO,
    MAPPING_KERNEL, /* the kernel or a module */
};

struct mapping {
    uint64_t start, end, file_offset;
    const char *path;
    enum mapping_kind kind;
    bool shared, executable;
    struct binary *binary; /* NULL for memory that no ELF file describes */
};

/* The last part of its path, which must be set; "[kernel]" for the kernel itself. */
const char *mapping_name(const struct mapping *mapping);

/*
 * A stretch of addresses and time in which one answer holds. Two accesses touch the same bytes
 * exactly when their `memory` and their address + `bias` are equal. `memory` tells apart address
 * spaces (fork and exec make new ones), shared objects, and a range that was mapped anew; it is the
 * same in every run over one recording. The kernel's half is one memory for all processes.
 */
struct memory_span {
    uint64_t first_address, last_address;
    uint64_t first_time, last_time;
    uint64_t memory, bias;
    const struct mapping *mapping; /* NULL in a gap, which counts as the process's own memory */
};

struct thread_info {
    uint32_t pid;                  /* UNKNOWN_ID if the thread is not known */
    uint32_t inner_pid, inner_tid; /* as its container knows them, or UNKNOWN_ID */
    const char *comm;              /* or NULL */
    uint64_t started, ended;       /* 0 if not recorded */
};

struct machine *machine_create(const struct perf_file *file, const struct symbol_paths *paths,
                               struct warnings *warnings, struct error *error);
void machine_destroy(struct machine *machine);

/* NULL unless its binaries are on one. */
struct shelf *machine_shelf(const struct machine *machine);
enum arch machine_arch(const struct machine *machine);
bool machine_is_kernel_address(const struct machine *machine, uint64_t address);

/* Always answers. Time 0 means "not recorded", and gives the last thing mapped at the address. */
void machine_span(const struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                  struct memory_span *span);
const struct mapping *machine_mapping(const struct machine *machine, uint32_t pid, uint64_t time,
                                      uint64_t address);

/*
 * Whether threads keep mapping fresh memory at this address in quick turns. It counts as one
 * memory, so unless snoops say so, their accesses do not show that they share it.
 */
bool machine_is_recycled(const struct machine *machine, uint32_t pid, uint64_t time,
                         uint64_t address);
/* Whether the process never had a second thread, nor memory that any process wrote to in common. */
bool machine_is_alone(const struct machine *machine, uint32_t pid, uint64_t time);

struct thread_info machine_thread(const struct machine *machine, uint32_t tid, uint64_t time);
/* Whether the process has any thread but this one, at any time. */
bool machine_has_other_threads(const struct machine *machine, uint32_t pid, uint32_t tid);

/* What `cpu` ran at `time`, by the switch records; `until` gets the time of the next switch. */
bool machine_task_on_cpu(const struct machine *machine, uint32_t cpu, uint64_t time,
                         struct switch_record *task, uint64_t *until);

/*
 * Copies up to `size` bytes of code as they were at `time`, from a binary, the vDSO or what the
 * recorder captured. Returns how many; 0 if they are not to be had.
 */
size_t machine_read_code(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                         uint8_t *bytes, size_t size);

struct kernel_function {
    uint64_t start, size;
    /* The rest is 0 unless its code comes from a file, and so is not quite what ran. */
    uint64_t slide;                   /* what KASLR added */
    uint64_t image_start, image_size; /* the file's addresses that it was added to */
    const patch_sites *sites;
};

/* False unless both its bounds and its code are known. */
bool machine_kernel_function(struct machine *machine, uint64_t address,
                             struct kernel_function *function);
/* What the CPU adds to the address of a per-CPU variable; 0 if that is not known. */
uint64_t machine_cpu_offset(const struct machine *machine, uint32_t cpu);
bool machine_is_per_cpu(const struct machine *machine, uint64_t address);

/* A run-time address as its binary knows it. */
struct image_address {
    struct binary *binary;
    uint64_t address; /* as in the ELF file's symbols and DWARF */
};

/* For code and data alike, .bss beyond the file mapping included. False outside every binary. */
bool machine_image_address(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                           struct image_address *image);

typedef VEC(struct binary *) binary_list;

/* Appends those that the process has at any time, if they can be found. False without memory. */
bool machine_binaries(struct machine *machine, uint32_t pid, uint64_t time, binary_list *list);

struct symbol {
    const char *name; /* as stored: still mangled */
    uint64_t start, size;
};

/* From ELF symbols, kallsyms or JIT names; `start` is a run-time address. */
bool machine_symbol(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                    struct symbol *symbol);

/* Whether it has names or bytes of generated code, which may be others at other times. */
bool machine_has_generated_code(const struct machine *machine);

/* What the recorder read from a JVM or from Python; see jit/runtime_names.h. */
const struct runtime_object *machine_runtime_object(const struct machine *machine, uint32_t pid,
                                                    uint64_t time, uint64_t address);
size_t machine_runtime_frames(const struct machine *machine, uint32_t pid, uint64_t time,
                              uint64_t address, struct runtime_frame frames[MOST_INLINED_SCOPES]);

/* Warns, once and in a fixed order, of each binary that was needed and missing or not the same. */
void machine_warn_of_missing(struct machine *machine, struct warnings *warnings);
