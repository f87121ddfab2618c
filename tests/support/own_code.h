/* A recording of cpu-clock ticks in which the running test program is the sampled process. */
#pragma once

#include "synth/recording.h"

enum {
    OWN_PID = 77,
    OWN_TICK_NS = 1000000,
    OWN_REGISTERS = 24,
    /* Anonymous mappings: a large one for each of a few threads, and a small one. */
    OWN_AREAS = 0x10000000,
    OWN_AREA_SIZE = 0x100000,
    OWN_AREA_COUNT = 4,
    OWN_SMALL_AREA = 0x20101000,
};

/* x86-64's registers by perf's numbers. */
enum {
    AX,
    BX,
    CX,
    DX,
    SI,
    DI,
    BP,
    SP,
    IP,
    FLAGS
};

/* Code to place ticks in. A label in its body is declared to C with ASM_LABEL. */
#define ASM_FUNCTION(name, body)                                                                   \
    __asm__(".pushsection .text\n.type " #name ",@function\n" #name ":\n.cfi_startproc\n" body     \
            "ret\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared */
#define ASM_LABEL(name) extern const char name[] __attribute__((visibility("hidden")))

struct own_tick {
    uint64_t registers[OWN_REGISTERS];
    uint64_t stack[4];
    uint32_t thread; /* counted from OWN_PID */
    bool in_kernel;
};

/* Writes the file and opens it with its sources; fails the test if that does not work. */
struct recording *own_code_recording(const char *path, const struct own_tick *ticks, size_t count);
