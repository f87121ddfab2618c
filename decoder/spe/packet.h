/* The packets of Arm's Statistical Profiling Extension. */
#pragma once

#include "base/buffer.h"

enum spe_packet_type {
    SPE_PACKET_BAD, /* one byte that is no header */
    SPE_PACKET_PADDING,
    SPE_PACKET_ALIGNMENT,
    SPE_PACKET_END,
    SPE_PACKET_TIMESTAMP,
    SPE_PACKET_EVENTS,
    SPE_PACKET_DATA_SOURCE,
    SPE_PACKET_CONTEXT,
    SPE_PACKET_OPERATION,
    SPE_PACKET_ADDRESS,
    SPE_PACKET_COUNTER,
};

enum spe_address_index {
    SPE_ADDRESS_PC,
    SPE_ADDRESS_TARGET,
    SPE_ADDRESS_VIRTUAL,
    SPE_ADDRESS_PHYSICAL,
    SPE_ADDRESS_PREVIOUS_TARGET,
};

enum spe_counter_index {
    SPE_COUNTER_TOTAL,
    SPE_COUNTER_ISSUE,
    SPE_COUNTER_TRANSLATION,
};

/* The index of an operation packet. */
enum spe_class {
    SPE_CLASS_OTHER,
    SPE_CLASS_MEMORY,
    SPE_CLASS_BRANCH,
};

enum spe_event {
    SPE_EVENT_EXCEPTION = 1 << 0,
    SPE_EVENT_RETIRED = 1 << 1,
    SPE_EVENT_L1_ACCESS = 1 << 2,
    SPE_EVENT_L1_REFILL = 1 << 3,
    SPE_EVENT_TLB_ACCESS = 1 << 4,
    SPE_EVENT_TLB_WALK = 1 << 5,
    SPE_EVENT_NOT_TAKEN = 1 << 6,
    SPE_EVENT_MISPREDICTED = 1 << 7,
    SPE_EVENT_LLC_ACCESS = 1 << 8,
    SPE_EVENT_LLC_MISS = 1 << 9,
    SPE_EVENT_REMOTE = 1 << 10,
    SPE_EVENT_TRANSACTIONAL = 1 << 16,
    SPE_EVENT_L2_ACCESS = 1 << 19,
    SPE_EVENT_L2_MISS = 1 << 20,
    SPE_EVENT_MODIFIED = 1 << 21,
    SPE_EVENT_RECENTLY_FETCHED = 1 << 22,
    SPE_EVENT_SNOOPED = 1 << 23,
};

/* Bits of an operation packet's payload. */
enum {
    SPE_MEMORY_STORE = 1 << 0,
    SPE_MEMORY_EXTENDED = 1 << 1, /* the next three are valid */
    SPE_MEMORY_ATOMIC = 1 << 2,
    SPE_MEMORY_EXCLUSIVE = 1 << 3,
    SPE_MEMORY_ORDERED = 1 << 4,
    SPE_BRANCH_CONDITIONAL = 1 << 0,
    SPE_BRANCH_INDIRECT = 1 << 1,
    SPE_BRANCH_GUARDED = 1 << 2,
    SPE_BRANCH_KIND = 3 << 3,
    SPE_BRANCH_CALL = 1 << 3,
    SPE_BRANCH_RETURN = 2 << 3,
};

struct spe_packet {
    enum spe_packet_type type;
    unsigned index;
    size_t header_size, payload_size; /* all of a run of padding is header */
    uint64_t payload;
};

/* False if the bytes end first. `position`, in the stream, matters only to alignment packets. */
bool spe_packet_read(const uint8_t *bytes, size_t size, uint64_t position,
                     struct spe_packet *packet);
/* Appends "name value", such as "operation load general-register". */
void spe_packet_format(struct buffer *out, const struct spe_packet *packet);
/* Appends a line for each packet: offset, bytes and meaning. */
void spe_dump(struct buffer *out, const uint8_t *bytes, size_t size);

static inline bool spe_memory_is_extended(uint64_t operation)
{
    return (operation & 0xe2) == SPE_MEMORY_EXTENDED;
}

static inline unsigned spe_exception_level(uint64_t payload)
{
    return (unsigned)bits_of(payload, 61, 62);
}

static inline uint64_t spe_bare_address(uint64_t payload)
{
    return bits_of(payload, 0, 55);
}

/* The top byte holds the exception level; an address in the kernel's half gets its ones back. */
static inline uint64_t spe_code_address(uint64_t payload)
{
    return spe_bare_address(payload) | -bits_of(payload, 55, 55) << 56;
}

/* Drops the pointer tag. */
static inline uint64_t spe_data_address(uint64_t payload)
{
    return spe_bare_address(payload) | -(uint64_t)(bits_of(payload, 52, 55) == 0xf) << 56;
}
