/* The framing of a perf.data file, which the reader and the writer share. Private to perfdata/. */
#pragma once

#include "perfdata/sample.h"

#define FILE_MAGIC UINT64_C(0x32454c4946524550)   /* "PERFILE2" */
#define LEGACY_MAGIC UINT64_C(0x454c494646524550) /* "PERFFILE" */
#define OWN_SECTION_MAGIC "auxc2c\r\n"

struct section {
    uint64_t offset, size;
};

struct file_header {
    uint64_t magic, size, attr_entry_size;
    struct section attrs, data, event_types;
    uint64_t features[4];
};

enum feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME,
    FEATURE_OS_RELEASE,
    FEATURE_VERSION,
    FEATURE_ARCH,
    FEATURE_CPU_COUNT,
    FEATURE_CPU_DESCRIPTION,
    FEATURE_CPU_ID,
    FEATURE_TOTAL_MEMORY,
    FEATURE_COMMAND_LINE,
    FEATURE_EVENT_DESCRIPTIONS,
    FEATURE_CPU_TOPOLOGY,
    FEATURE_NUMA_TOPOLOGY,
    FEATURE_BRANCH_STACK,
    FEATURE_PMU_MAPPINGS,
    FEATURE_GROUPS,
    FEATURE_AUXTRACE,
    FEATURE_CACHE = 20,
    FEATURE_SAMPLE_TIME,
    FEATURE_MEMORY_TOPOLOGY,
    FEATURE_COMPRESSED = 27,
    FEATURE_HYBRID_TOPOLOGY = 30,
    NAMED_FEATURES = 32, /* those of perf 6.1 and 6.12 */
    FEATURE_LINE_SIZE = 34,
    FEATURE_LAST_OF_PERF = 34,
    FEATURE_FIRST_OF_SIMPLEPERF = 128,
    FEATURE_SIMPLEPERF_META = 129,
    FEATURE_LAST_OF_SIMPLEPERF = 134,
    FEATURE_OWN = 250,
    FEATURE_OWN_PIECE,   /* only as a note, in the pipe form */
    FEATURE_FRAME,       /* only as a note: see frame.h */
    FEATURE_PACKED_PART, /* only as a note: one of our parts, whose bytes are a zstd frame */
    FEATURE_COUNT = 256,
};

enum {
    PIPE_HEADER_SIZE = 16,
    RECORD_HEADER_SIZE = 8,
    AUXTRACE_RECORD_SIZE = 48,
    SMALLEST_ATTR_SIZE = 64,
    OWN_SECTION_VERSION = 1,
    MISC_MMAP_BUILD_ID = 1 << 14,
    MISC_SWITCH_PREEMPT = 1 << 14,
    MISC_BUILD_ID_SIZE = 1 << 15,
    MISC_LOST_BY_FILTER = 1 << 15,
    /*
     * A note is a section, or one of our parts, among the records: OWN_SECTION_MAGIC, the feature's
     * number as a word, and the content. This type fell out of use in 2013, and perf skips it.
     */
    RECORD_NOTE = RECORD_HEADER_EVENT_TYPE,
    NOTE_HEAD_SIZE = RECORD_HEADER_SIZE + 16,
    RECORD_SIMPLEPERF_EVENT_IDS = 32774,
};

#define BRANCH_HARDWARE_INDEX BIT(17)
#define BRANCH_COUNTERS BIT(19)

static inline bool feature_is_set(const struct file_header *header, unsigned feature)
{
    return header->features[feature / 64] & BIT(feature % 64);
}

/* The bytes that sample_id_all adds to the end of each kernel record that is not a sample. */
static inline size_t trailer_size(const struct event_attr *attr)
{
    const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                            PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    if (!(attr->flags & ATTR_SAMPLE_ID_ALL))
        return 0;
    return 8 * (size_t)__builtin_popcountll(attr->sample_type & fields);
}

/* The words of a sample's READ field; `members` counts only for a group. */
static inline uint64_t counter_words(uint64_t read_format, uint64_t members)
{
    uint64_t times = !!(read_format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
                     (uint64_t) !!(read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    uint64_t each =
        UINT64_C(1) + !!(read_format & PERF_FORMAT_ID) + !!(read_format & READ_FORMAT_LOST);
    if (!(read_format & PERF_FORMAT_GROUP))
        return times + each;
    return 1 + times + min_u64(members, UINT16_MAX) * each;
}

/* Starts a record in `out` and returns where; record_end pads it and fills in its size. */
size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc);
/* Sets `out->failed` if the record is larger than its header can say. */
void record_end(struct buffer *out, size_t start);
