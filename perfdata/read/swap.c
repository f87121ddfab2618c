/* Brings records written in the other byte order into this machine's. */
#include "perfdata/read/reader.h"

struct fields {
    uint8_t *at, *end;
};

/* The other order's compilers fill each byte of a bit field from its other end. */
uint64_t swap_bit_fields(uint64_t word_as_stored)
{
    uint64_t word = word_as_stored;
    word = (word & UINT64_C(0xf0f0f0f0f0f0f0f0)) >> 4 | (word & UINT64_C(0x0f0f0f0f0f0f0f0f)) << 4;
    word = (word & UINT64_C(0xcccccccccccccccc)) >> 2 | (word & UINT64_C(0x3333333333333333)) << 2;
    return (word & UINT64_C(0xaaaaaaaaaaaaaaaa)) >> 1 | (word & UINT64_C(0x5555555555555555)) << 1;
}

static void skip(struct fields *fields, uint64_t size)
{
    fields->at += min_u64(size, (uint64_t)(fields->end - fields->at));
}

/* Swaps one field and returns its value; 0 past the end. */
static uint64_t swap(struct fields *fields, size_t width)
{
    uint64_t value = 0;
    if (width <= (size_t)(fields->end - fields->at)) {
        for (size_t i = 0; i < width; i++)
            value = value << 8 | fields->at[i];
        memcpy(fields->at, &value, width);
    }
    skip(fields, width);
    return value;
}

static void swap_words(struct fields *fields, uint64_t count)
{
    for (; count && fields->at < fields->end; count--)
        swap(fields, 8);
}

/* A digit is a field of that many bytes; '*' makes all the rest words. */
static void swap_by_pattern(struct fields *fields, const char *pattern)
{
    for (; *pattern; pattern++) {
        if (*pattern == '*')
            swap_words(fields, UINT64_MAX);
        else
            swap(fields, (size_t)(*pattern - '0'));
    }
}

static void swap_if(struct fields *fields, uint64_t present, const char *pattern)
{
    if (present)
        swap_by_pattern(fields, pattern);
}

/* Each bit field keeps its value, but they are laid out from the word's top down. */
static void swap_branch_flags(struct fields *fields)
{
    static const uint8_t widths[] = {1, 1, 1, 1, 16, 4, 2, 4, 3};
    uint8_t *word = fields->at;
    uint64_t foreign = swap(fields, 8), native = 0;
    for (unsigned i = 0, low = 0; i < COUNT_OF(widths); low += widths[i++])
        native |= bits_of(foreign, 64 - low - widths[i], 63 - low) << low;
    if (fields->at - word == 8)
        memcpy(word, &native, 8);
}

static void swap_branches(struct fields *fields, uint64_t branch_type)
{
    uint64_t count = swap(fields, 8);
    swap_if(fields, branch_type & BRANCH_HARDWARE_INDEX, "8");
    for (uint64_t i = 0; i < count && fields->at < fields->end; i++) {
        swap_words(fields, 2);
        swap_branch_flags(fields);
    }
    if (branch_type & BRANCH_COUNTERS)
        swap_words(fields, count);
}

static void swap_registers(struct fields *fields, uint64_t mask)
{
    if (swap(fields, 8))
        swap_words(fields, (uint64_t)__builtin_popcountll(mask));
}

static void swap_sample(struct fields *fields, const struct event_attr *attr)
{
    uint64_t type = attr->sample_type;
    swap_if(fields, type & PERF_SAMPLE_IDENTIFIER, "8");
    swap_if(fields, type & PERF_SAMPLE_IP, "8");
    swap_if(fields, type & PERF_SAMPLE_TID, "44");
    swap_if(fields, type & PERF_SAMPLE_TIME, "8");
    swap_if(fields, type & PERF_SAMPLE_ADDR, "8");
    swap_if(fields, type & PERF_SAMPLE_ID, "8");
    swap_if(fields, type & PERF_SAMPLE_STREAM_ID, "8");
    swap_if(fields, type & PERF_SAMPLE_CPU, "44");
    swap_if(fields, type & PERF_SAMPLE_PERIOD, "8");
    if (type & PERF_SAMPLE_READ)
        swap_words(fields, counter_words(attr->read_format, swap(fields, 8)) - 1);
    if (type & PERF_SAMPLE_CALLCHAIN)
        swap_words(fields, swap(fields, 8));
    if (type & PERF_SAMPLE_RAW)
        skip(fields, swap(fields, 4));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        swap_branches(fields, attr->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER)
        swap_registers(fields, attr->sample_regs_user);
    if (type & PERF_SAMPLE_STACK_USER) {
        uint64_t size = swap(fields, 8);
        skip(fields, size);
        swap_if(fields, size, "8");
    }
    swap_if(fields, type & (PERF_SAMPLE_WEIGHT | SAMPLE_FIELD_WEIGHT_STRUCT), "8");
    swap_if(fields, type & PERF_SAMPLE_DATA_SRC, "8");
    swap_if(fields, type & PERF_SAMPLE_TRANSACTION, "8");
    if (type & PERF_SAMPLE_REGS_INTR)
        swap_registers(fields, attr->sample_regs_intr);
    swap_if(fields, type & PERF_SAMPLE_PHYS_ADDR, "8");
    swap_if(fields, type & SAMPLE_FIELD_CGROUP, "8");
    swap_if(fields, type & SAMPLE_FIELD_DATA_PAGE_SIZE, "8");
    swap_if(fields, type & SAMPLE_FIELD_CODE_PAGE_SIZE, "8");
    swap_if(fields, type & SAMPLE_FIELD_AUX, "8");
}

/* Swaps the trailer and cuts it off `body`. */
static void swap_trailer(struct fields *body, const struct event_attr *attr)
{
    size_t size = trailer_size(attr);
    if (!size || size > (size_t)(body->end - body->at))
        return;
    struct fields trailer = {body->end - size, body->end};
    body->end -= size;
    swap_if(&trailer, attr->sample_type & PERF_SAMPLE_TID, "44");
    swap_if(&trailer, attr->sample_type & PERF_SAMPLE_TIME, "8");
    swap_if(&trailer, attr->sample_type & PERF_SAMPLE_ID, "8");
    swap_if(&trailer, attr->sample_type & PERF_SAMPLE_STREAM_ID, "8");
    swap_if(&trailer, attr->sample_type & PERF_SAMPLE_CPU, "44");
    swap_if(&trailer, attr->sample_type & PERF_SAMPLE_IDENTIFIER, "8");
}

/* The bodies of HEADER_ATTR and HEADER_FEATURE stay foreign: their parsers swap as they read. */
static const char *const patterns[RECORD_TYPE_COUNT] = {
    [RECORD_MMAP] = "44888",
    [RECORD_LOST] = "*",
    [RECORD_COMM] = "44",
    [RECORD_EXIT] = "44448",
    [RECORD_THROTTLE] = "*",
    [RECORD_UNTHROTTLE] = "*",
    [RECORD_FORK] = "44448",
    [RECORD_READ] = "44*",
    [RECORD_MMAP2] = "44888448844",
    [RECORD_AUX] = "*",
    [RECORD_ITRACE_START] = "44",
    [RECORD_LOST_SAMPLES] = "*",
    [RECORD_SWITCH_CPU_WIDE] = "44",
    [RECORD_NAMESPACES] = "44*",
    [RECORD_KSYMBOL] = "8422",
    [RECORD_BPF_EVENT] = "224",
    [RECORD_CGROUP] = "8",
    [RECORD_TEXT_POKE] = "822",
    [RECORD_AUX_OUTPUT_HW_ID] = "*",
    [RECORD_CALLCHAIN_DEFERRED] = "*",
    [RECORD_HEADER_EVENT_TYPE] = "8",
    [RECORD_HEADER_TRACING_DATA] = "4",
    [RECORD_HEADER_BUILD_ID] = "4",
    [RECORD_ID_INDEX] = "*",
    [RECORD_AUXTRACE_INFO] = "44*",
    [RECORD_AUXTRACE] = "8884444",
    [RECORD_EVENT_UPDATE] = "88",
    [RECORD_TIME_CONV] = "88888",
    [RECORD_HEADER_FEATURE] = "8",
};

void swap_record(const struct perf_file_private *private, uint8_t *bytes, size_t size)
{
    struct perf_record record = {bytes, load_u32(bytes), load_u16(bytes + 4), (uint16_t)size};
    struct fields body = {bytes + RECORD_HEADER_SIZE, bytes + size};
    if (record.type == RECORD_SAMPLE) {
        size_t offset = private->index.sample_offset;
        uint32_t event = 0;
        if (offset && offset + 8 <= size)
            event = event_with_id(&private->index, __builtin_bswap64(load_u64(bytes + offset)));
        if (private->events.count)
            swap_sample(&body, &private->events.items[event == UNKNOWN_ID ? 0 : event].attr);
        return;
    }
    const struct perf_event *event = event_of_trailer(private, &record, true);
    if (record.type < RECORD_HEADER_ATTR && event)
        swap_trailer(&body, &event->attr);
    if (record.type == RECORD_MMAP2 && (record.misc & MISC_MMAP_BUILD_ID)) {
        swap_by_pattern(&body, "44888");
        skip(&body, 24);
        swap_by_pattern(&body, "44");
    } else if (record.type < RECORD_TYPE_COUNT && patterns[record.type]) {
        swap_by_pattern(&body, patterns[record.type]);
    }
}
