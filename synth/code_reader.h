/* The recorded program's code around sampled addresses, with caches. One per thread. */
#pragma once

#include "decoder/kernel_code.h"
#include "symbols/machine.h"
#include "synth/code_cache.h"

enum {
    CODE_READER_SPANS = 64,
    RECENT_FUNCTIONS = 256,
};

struct code_reader {
    struct machine *machine;
    enum arch arch;
    struct code_span {
        uint32_t pid;
        struct memory_span span;
    } spans[CODE_READER_SPANS];
    struct code_cache functions;
    struct code_item recent_functions[RECENT_FUNCTIONS];
    struct arena nearby; /* the last map of code without a function */
};

/* An address in the code of one process at one time. */
struct code_place {
    uint32_t pid;
    uint64_t time, ip;
};

/* `functions` lets readers share their maps of functions, and may be NULL. */
void code_reader_init(struct code_reader *reader, struct machine *machine,
                      struct shared_code_cache *functions);
void code_reader_release(struct code_reader *reader);

const struct mapping *code_reader_mapping(struct code_reader *reader,
                                          const struct code_place *place);
bool code_reader_is_executable(struct code_reader *reader, const struct code_place *place);
struct code_key code_reader_key(struct code_reader *reader, const struct code_place *place);
/* For what is the same wherever a binary is loaded. */
struct code_key code_reader_file_key(struct code_reader *reader, const struct code_place *place);
bool code_reader_decode(struct code_reader *reader, const struct code_place *place,
                        struct insn *insn);
/*
 * The function around the place, or else the code near it; valid until the next call. `map` is
 * NULL where no instruction is to be had. Fails only without memory.
 */
bool code_reader_region(struct code_reader *reader, const struct code_place *place,
                        struct code_region *region, bool *is_function);
/* As that, for the kernel's code alone, and never by nearness. */
bool code_reader_kernel_region(struct code_reader *reader, uint64_t ip, struct code_region *region,
                               enum veil *veil);
