/* Every field of a SAMPLE record. Pointers lead into the record and may be unaligned. */
#pragma once

#include "perfdata/file.h"

struct words {
    const uint8_t *bytes;
    size_t count;
};

static inline uint64_t word_at(struct words words, size_t index)
{
    return load_u64(words.bytes + 8 * index);
}

/* What an archive holds in place of a word of the program's data. It is no valid address. */
#define REMOVED_WORD UINT64_C(0x6465766f6d65722d) /* "-removed" */

/* One word for each bit of `mask`, in perf's register numbering. The mask is 0 if there are none.
 */
struct registers {
    uint64_t mask;
    const uint8_t *values;
    uint8_t abi; /* PERF_SAMPLE_REGS_ABI_* */
};

/* NULL if it was not sampled. */
static inline const uint8_t *register_word(const struct registers *registers, unsigned number)
{
    if (number >= 64 || !(registers->mask & BIT(number)))
        return NULL;
    return registers->values +
           8 * (size_t)__builtin_popcountll(registers->mask & (BIT(number) - 1));
}

static inline bool register_value(const struct registers *registers, unsigned number,
                                  uint64_t *value)
{
    const uint8_t *word = register_word(registers, number);
    if (word)
        *value = load_u64(word);
    return word;
}

struct bytes {
    const uint8_t *bytes;
    size_t size;
};

/* Absent fields are 0; an absent pid, tid or CPU is UNKNOWN_ID. */
struct perf_sample {
    uint64_t ip, time, address, id, stream_id, period;
    uint32_t pid, tid, cpu;
    uint64_t weight; /* the memory latency, in either form */
    uint16_t instruction_latency, retire_latency;
    uint64_t data_source, transaction, physical, cgroup, data_page_size, code_page_size;
    struct words counters;  /* READ, as read_format lays it out */
    struct words callchain; /* with its context markers */
    struct words branches;  /* from, to and flags of each, newest first: three words a branch */
    struct registers user_registers, interrupt_registers;
    struct bytes raw, user_stack, aux;
};

/* The event that a sample belongs to, or NULL. */
const struct perf_event *perf_sample_event(const struct perf_file *file,
                                           const struct perf_record *record);
/* False if the record is too short for what it claims to hold. */
bool perf_sample_parse(const struct perf_event *event, const struct perf_record *record,
                       struct perf_sample *sample);
/* Appends the SAMPLE record that `attr` calls for; the inverse of perf_sample_parse. */
void perf_sample_encode(const struct event_attr *attr, uint16_t misc,
                        const struct perf_sample *sample, struct buffer *out);
/* Where `attr` puts the fields of its samples. */
struct sample_layout perf_sample_layout(const struct event_attr *attr);
