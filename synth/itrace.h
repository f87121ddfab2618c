/* The --itrace string: which samples to make from a trace. One grammar for every architecture. */
#pragma once

#include "base/error.h"

#define ITRACE_LETTERS "iybcrxwpoIedfmtaMgGlLsqAZT"

enum itrace_unit {
    ITRACE_INSTRUCTIONS,
    ITRACE_TICKS,
    ITRACE_NANOSECONDS,
};

struct itrace {
    uint64_t letters; /* test with itrace_has */
    bool is_explicit; /* typed by the user: a letter that a source lacks deserves a warning */
    uint64_t period;  /* for i and y */
    enum itrace_unit unit;
    uint32_t callchain_depth, branch_depth;
    uint64_t skip;
    unsigned quick; /* how many times q was given */
    /* A bit per lower-case flag letter, from 'a'. */
    uint32_t error_flags_on, error_flags_off, log_flags_on, log_flags_off;
    bool ptwrite_addresses; /* --ptwrite-addresses: payloads are the addresses of accesses */
};

static inline uint64_t itrace_bit(char letter)
{
    return BIT((unsigned)(letter - 'A'));
}

static inline bool itrace_has(const struct itrace *itrace, char letter)
{
    return itrace->letters & itrace_bit(letter);
}

/* Whether it asks for a sample every so many instructions or cycles. */
static inline bool itrace_has_period(const struct itrace *itrace)
{
    return itrace_has(itrace, 'i') || itrace_has(itrace, 'y');
}

enum itrace_use {
    ITRACE_FOR_REPORT, /* the default is M */
    ITRACE_FOR_SCRIPT,
    ITRACE_FOR_INJECT,
};

/* NULL or "" gives the defaults for `use`. A mistake is reported with its position. */
bool itrace_parse(const char *text, enum itrace_use use, struct itrace *itrace,
                  struct error *error);
