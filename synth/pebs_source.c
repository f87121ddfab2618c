#include "synth/pebs_source.h"

#include <string.h>

#include "synth/data_source.h"

#define L1 (SOURCE_HIT | SOURCE_AT_L1 | SOURCE_SNOOP_NONE)
#define FILL_BUFFER (SOURCE_HIT | SOURCE_AT_FILL_BUFFER | SOURCE_SNOOP_NONE)
#define L2 (SOURCE_HIT | SOURCE_AT_L2 | SOURCE_SNOOP_NONE)
#define L3 (SOURCE_HIT | SOURCE_AT_L3)
#define L3_MISS (SOURCE_MISS | SOURCE_AT_L3)
#define LOCAL_RAM (SOURCE_HIT | SOURCE_AT_LOCAL_RAM)
#define NUMBERED(number) (SOURCE_HIT | SOURCE_NUMBER(number))
#define REMOTE(number) (NUMBERED(number) | SOURCE_REMOTE)
#define NO_LEVEL (SOURCE_LEVEL_NONE | SOURCE_NUMBER(NUMBER_NONE) | SOURCE_SNOOP_UNKNOWN)

enum {
    CODE_COUNT = 0x12,
};

/* Each generation lists the codes whose meaning it changed; a zero defers to its parent. */
struct generation {
    enum pebs_core parent;
    uint8_t code_mask;
    uint8_t tlb_miss_bit, locked_bit, data_block_bit, address_block_bit; /* 0: not reported */
    bool stores_use_codes;
    uint64_t codes[CODE_COUNT];
};

/* clang-format off */
static const struct generation generations[] = {
    [PEBS_SANDY_BRIDGE] = {PEBS_UNKNOWN_CORE, 0xf, 4, 5, 0, 0, false, {
        L3_MISS | SOURCE_SNOOP_UNKNOWN, L1, FILL_BUFFER, L2,
        L3 | SOURCE_SNOOP_NONE, L3 | SOURCE_SNOOP_MISS, L3 | SOURCE_SNOOP_HIT, L3 | SOURCE_HITM,
        REMOTE(NUMBER_L3) | SOURCE_REMOTE_CACHE | SOURCE_SNOOP_HIT,
        REMOTE(NUMBER_L3) | SOURCE_REMOTE_CACHE | SOURCE_HITM,
        LOCAL_RAM | SOURCE_SNOOP_HIT,
        REMOTE(NUMBER_L3) | SOURCE_REMOTE_RAM | SOURCE_SNOOP_HIT,
        LOCAL_RAM | SOURCE_SNOOP_NONE | SOURCE_SNOOP_MISS,
        REMOTE(NUMBER_RAM) | SOURCE_REMOTE_RAM | SOURCE_SNOOP_NONE | SOURCE_SNOOP_MISS,
        NUMBERED(NUMBER_NONE) | SOURCE_IO | SOURCE_SNOOP_NONE,
        NUMBERED(NUMBER_NONE) | SOURCE_UNCACHED | SOURCE_SNOOP_NONE}},
    [PEBS_NEHALEM] = {PEBS_SANDY_BRIDGE, 0xf, 0, 0, 0, 0, false, {
        [0x5] = L3 | SOURCE_SNOOP_HIT,
        [0x6] = L3 | SOURCE_HITM}},
    [PEBS_SKYLAKE] = {PEBS_SANDY_BRIDGE, 0xf, 4, 5, 0, 0, false, {
        [0x8] = NUMBERED(NUMBER_L4) | SOURCE_SNOOP_HIT,
        [0x9] = REMOTE(NUMBER_L4) | SOURCE_SNOOP_HIT,
        [0xb] = REMOTE(NUMBER_RAM) | SOURCE_SNOOP_NONE,
        [0xc] = REMOTE(NUMBER_ANY_CACHE) | SOURCE_FORWARD,
        [0xd] = REMOTE(NUMBER_ANY_CACHE) | SOURCE_HITM}},
    [PEBS_SKYLAKE_SERVER] = {PEBS_SKYLAKE, 0xf, 4, 5, 0, 0, false, {
        [0x8] = NUMBERED(NUMBER_PERSISTENT) | SOURCE_SNOOP_HIT,
        [0x9] = REMOTE(NUMBER_PERSISTENT) | SOURCE_SNOOP_HIT}},
    [PEBS_GOLDEN_COVE] = {PEBS_SKYLAKE, 0xf, 4, 5, 6, 7, true, {0}},
    [PEBS_GOLDEN_COVE_SERVER] = {PEBS_SKYLAKE_SERVER, 0xf, 4, 5, 6, 7, true, {0}},
    [PEBS_GRACEMONT] = {PEBS_SANDY_BRIDGE, 0xf, 5, 4, 6, 0, true, {
        [0x5] = L3 | SOURCE_SNOOP_HIT,
        [0x6] = L3 | SOURCE_HITM,
        [0x8] = L3 | SOURCE_FORWARD}},
    [PEBS_CRESTMONT] = {PEBS_SANDY_BRIDGE, 0xf, 6, 5, 7, 0, true, {
        [0x7] = L3 | SOURCE_FORWARD,
        [0x8] = L3 | SOURCE_HITM,
        [0xa] = LOCAL_RAM | SOURCE_SNOOP_NONE,
        [0xb] = REMOTE(NUMBER_RAM) | SOURCE_SNOOP_NONE,
        [0xc] = REMOTE(NUMBER_RAM) | SOURCE_FORWARD,
        [0xd] = REMOTE(NUMBER_RAM) | SOURCE_HITM}},
    [PEBS_LION_COVE] = {PEBS_UNKNOWN_CORE, 0xff, 10, 11, 12, 13, true, {
        L3_MISS | SOURCE_SNOOP_UNKNOWN, L1, L1, FILL_BUFFER,
        [0x05] = L2,
        [0x06] = NUMBERED(NUMBER_L2_MISS_BUFFER) | SOURCE_SNOOP_NONE,
        [0x08] = L3 | SOURCE_SNOOP_NONE,
        [0x0c] = L3 | SOURCE_FORWARD,
        [0x0d] = L3 | SOURCE_HITM,
        [0x0f] = L3_MISS | SOURCE_HITM,
        [0x10] = NUMBERED(NUMBER_MEMORY_SIDE_CACHE) | SOURCE_SNOOP_NONE,
        [0x11] = LOCAL_RAM | SOURCE_SNOOP_NONE}},
};

static const struct {
    enum pebs_core big, small;
    const char *models; /* of family 6, a byte each */
} parts[] = {
    {PEBS_NEHALEM, PEBS_NEHALEM, "\x1a\x1e\x1f\x2e\x25\x2c\x2f"},
    {PEBS_SANDY_BRIDGE, PEBS_SANDY_BRIDGE, "\x2a\x2d\x3a\x3e\x3c\x3f\x45\x46\x3d\x47\x4f\x56"},
    {PEBS_SKYLAKE, PEBS_SKYLAKE, "\x4e\x5e\x8e\x9e\xa5\xa6\x66\x7d\x7e\x8c\x8d\xa7"},
    {PEBS_SKYLAKE_SERVER, PEBS_SKYLAKE_SERVER, "\x55\x6a\x6c"},
    {PEBS_GOLDEN_COVE_SERVER, PEBS_GOLDEN_COVE_SERVER, "\x8f\xcf\xad\xae"},
    {PEBS_GOLDEN_COVE, PEBS_GRACEMONT, "\x97\x9a\xb7\xba\xbf"},
    {PEBS_GOLDEN_COVE, PEBS_CRESTMONT, "\xaa\xac\xb5"},
    {PEBS_LION_COVE, PEBS_CRESTMONT, "\xbd\xc5\xc6\xcc"},
    {PEBS_GRACEMONT, PEBS_GRACEMONT, "\xbe"},
    {PEBS_CRESTMONT, PEBS_CRESTMONT, "\xaf\xb6\xdd"},
};
/* clang-format on */

enum pebs_core pebs_core_of(struct x86_model cpu, bool on_small_core)
{
    if (!cpu.is_intel || cpu.family != 6 || cpu.model == 0 || cpu.model > UINT8_MAX)
        return PEBS_UNKNOWN_CORE;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strchr(parts[i].models, (int)cpu.model))
            return on_small_core ? parts[i].small : parts[i].big;
    }
    return PEBS_UNKNOWN_CORE;
}

static uint64_t level_of_code(enum pebs_core core, uint64_t code)
{
    for (; core != PEBS_UNKNOWN_CORE && code < CODE_COUNT; core = generations[core].parent) {
        if (generations[core].codes[code])
            return generations[core].codes[code];
    }
    return NO_LEVEL;
}

static bool reports(uint64_t raw, unsigned bit)
{
    return bit && (raw & BIT(bit));
}

uint64_t pebs_data_source(enum pebs_core core, uint64_t raw, bool is_store)
{
    const struct generation *generation = &generations[core];
    uint64_t word = is_store ? SOURCE_STORE : SOURCE_LOAD;
    if (core != PEBS_UNKNOWN_CORE && is_store && !generation->stores_use_codes)
        word |= SOURCE_AT_L1 | SOURCE_SNOOP_UNKNOWN | (raw & 1 ? SOURCE_HIT : SOURCE_MISS);
    else
        word |= level_of_code(core, raw & generation->code_mask);

    if (!generation->locked_bit)
        return word | SOURCE_TLB_UNKNOWN | SOURCE_LOCK_UNKNOWN;
    word |= reports(raw, generation->tlb_miss_bit) ? SOURCE_TLB_MISS | SOURCE_TLB_L2
                                                   : SOURCE_TLB_HIT | SOURCE_TLB_L1 | SOURCE_TLB_L2;
    if (reports(raw, generation->locked_bit))
        word |= SOURCE_LOCKED;
    if (reports(raw, generation->data_block_bit))
        word |= SOURCE_BLOCKED_DATA;
    if (reports(raw, generation->address_block_bit))
        word |= SOURCE_BLOCKED_ADDRESS;
    return word & (SOURCE_BLOCKED_DATA | SOURCE_BLOCKED_ADDRESS) ? word
                                                                 : word | SOURCE_BLOCK_UNKNOWN;
}
