/* perf's data_src word: how to build one, what it means, and how perf script spells it. */
#pragma once

#include "base/buffer.h"
#include "synth/sample.h"

/* The values of each field, already in place, so that a word is an OR of them. */
#define SOURCE_OP_NONE BIT(0)
#define SOURCE_LOAD BIT(1)
#define SOURCE_STORE BIT(2)

#define SOURCE_LEVEL_NONE BIT(5)
#define SOURCE_HIT BIT(6)
#define SOURCE_MISS BIT(7)
#define SOURCE_L1 BIT(8)
#define SOURCE_FILL_BUFFER BIT(9)
#define SOURCE_L2 BIT(10)
#define SOURCE_L3 BIT(11)
#define SOURCE_LOCAL_RAM BIT(12)
#define SOURCE_REMOTE_RAM BIT(13)
#define SOURCE_FAR_RAM BIT(14)
#define SOURCE_REMOTE_CACHE BIT(15)
#define SOURCE_FAR_CACHE BIT(16)
#define SOURCE_IO BIT(17)
#define SOURCE_UNCACHED BIT(18)

#define SOURCE_SNOOP_UNKNOWN BIT(19)
#define SOURCE_SNOOP_NONE BIT(20)
#define SOURCE_SNOOP_HIT BIT(21)
#define SOURCE_SNOOP_MISS BIT(22)
#define SOURCE_HITM BIT(23)

#define SOURCE_LOCK_UNKNOWN BIT(24)
#define SOURCE_LOCKED BIT(25)

#define SOURCE_TLB_UNKNOWN BIT(26)
#define SOURCE_TLB_HIT BIT(27)
#define SOURCE_TLB_MISS BIT(28)
#define SOURCE_TLB_L1 BIT(29)
#define SOURCE_TLB_L2 BIT(30)
#define SOURCE_TLB_WALKER BIT(31)

#define SOURCE_NUMBER(level_number) ((uint64_t)(level_number) << 33)
#define SOURCE_REMOTE BIT(37)
#define SOURCE_FORWARD BIT(38)
#define SOURCE_PEER BIT(39)
#define SOURCE_BLOCK_UNKNOWN BIT(40)
#define SOURCE_BLOCKED_DATA BIT(41)
#define SOURCE_BLOCKED_ADDRESS BIT(42)
#define SOURCE_HOPS(hops) ((uint64_t)(hops) << 43)

#define SOURCE_NOTHING_KNOWN                                                                       \
    (SOURCE_OP_NONE | SOURCE_LEVEL_NONE | SOURCE_SNOOP_UNKNOWN | SOURCE_LOCK_UNKNOWN |             \
     SOURCE_TLB_UNKNOWN | SOURCE_NUMBER(NUMBER_NONE))

enum level_number {
    NUMBER_UNSET,
    NUMBER_L1,
    NUMBER_L2,
    NUMBER_L3,
    NUMBER_L4,
    NUMBER_L2_MISS_BUFFER,
    NUMBER_MEMORY_SIDE_CACHE,
    NUMBER_L0,
    NUMBER_UNCACHED,
    NUMBER_CXL,
    NUMBER_IO,
    NUMBER_ANY_CACHE,
    NUMBER_FILL_BUFFER,
    NUMBER_RAM,
    NUMBER_PERSISTENT,
    NUMBER_NONE,
};

enum hops {
    HOPS_UNSET,
    HOPS_SAME_NODE,
    HOPS_SAME_SOCKET,
    HOPS_SAME_BOARD,
    HOPS_OTHER_BOARD,
};

/* A level in both its encodings, as current kernels give it. */
#define SOURCE_AT_L1 (SOURCE_L1 | SOURCE_NUMBER(NUMBER_L1))
#define SOURCE_AT_FILL_BUFFER (SOURCE_FILL_BUFFER | SOURCE_NUMBER(NUMBER_FILL_BUFFER))
#define SOURCE_AT_L2 (SOURCE_L2 | SOURCE_NUMBER(NUMBER_L2))
#define SOURCE_AT_L3 (SOURCE_L3 | SOURCE_NUMBER(NUMBER_L3))
#define SOURCE_AT_LOCAL_RAM (SOURCE_LOCAL_RAM | SOURCE_NUMBER(NUMBER_RAM))

enum {
    CYCLES_MISS = 30, /* the usual sampling threshold for a slow load */
};

struct access_class {
    uint16_t flags; /* enum sample_flag; neither load nor store if the word names no access */
    uint8_t level;  /* enum memory_level */
    uint8_t assumed_latency; /* cycles to charge when none was measured; at least 1 */
};

struct access_class data_source_classify(uint64_t data_source);
/* Whether the word says anything, even "no", about other cores' caches. */
bool data_source_tells_snoop(uint64_t data_source);
/* Appends "|OP LOAD|LVL L1 or L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A". */
void data_source_format(struct buffer *out, uint64_t data_source);
