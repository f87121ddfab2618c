#include "perfdata/sample.h"

#include "perfdata/layout.h"

static uint16_t place(uint64_t sample_type, uint64_t fields, uint16_t *next)
{
    if (!(sample_type & fields))
        return 0;
    *next += 8;
    return (uint16_t)(*next - 8);
}

struct sample_layout perf_sample_layout(const struct event_attr *attr)
{
    const uint64_t varying = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                             PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                             PERF_SAMPLE_STACK_USER;
    uint64_t type = attr->sample_type;
    uint16_t next = RECORD_HEADER_SIZE;
    struct sample_layout layout = {0};
    uint16_t identifier = place(type, PERF_SAMPLE_IDENTIFIER, &next);
    layout.ip = place(type, PERF_SAMPLE_IP, &next);
    layout.tid = place(type, PERF_SAMPLE_TID, &next);
    layout.time = place(type, PERF_SAMPLE_TIME, &next);
    layout.address = place(type, PERF_SAMPLE_ADDR, &next);
    layout.id = place(type, PERF_SAMPLE_ID, &next);
    if (identifier)
        layout.id = identifier;
    place(type, PERF_SAMPLE_STREAM_ID, &next);
    layout.cpu = place(type, PERF_SAMPLE_CPU, &next);
    layout.period = place(type, PERF_SAMPLE_PERIOD, &next);
    layout.fixed = !(type & (varying | PERF_SAMPLE_REGS_INTR));
    if (layout.fixed) {
        layout.weight = place(type, PERF_SAMPLE_WEIGHT | SAMPLE_FIELD_WEIGHT_STRUCT, &next);
        layout.data_source = place(type, PERF_SAMPLE_DATA_SRC, &next);
        place(type, PERF_SAMPLE_TRANSACTION, &next);
        layout.physical = place(type, PERF_SAMPLE_PHYS_ADDR, &next);
    }
    layout.least_size = next;
    return layout;
}

static uint64_t take_if(struct cursor *in, uint64_t present)
{
    return present ? cursor_u64(in) : 0;
}

static struct words take_words(struct cursor *in, uint64_t count, size_t words_each)
{
    const uint8_t *bytes = cursor_take_array(in, count, 8 * words_each);
    return (struct words){bytes, bytes ? count * words_each : 0};
}

static struct bytes take_bytes(struct cursor *in, uint64_t size)
{
    const uint8_t *bytes = cursor_take(in, size);
    return (struct bytes){bytes, bytes ? size : 0};
}

static inline __attribute__((always_inline)) struct registers take_registers(struct cursor *in,
                                                                             uint64_t mask)
{
    uint64_t abi = cursor_u64(in);
    if (!abi)
        return (struct registers){0};
    const uint8_t *values = cursor_take(in, 8 * (uint64_t)__builtin_popcountll(mask));
    return (struct registers){values ? mask : 0, values, (uint8_t)abi};
}

static void take_varying_fields(struct cursor *in, const struct event_attr *attr,
                                struct perf_sample *sample)
{
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_READ) {
        uint64_t members = cursor_left(in) >= 8 ? load_u64(in->at) : 0;
        sample->counters = take_words(in, counter_words(attr->read_format, members), 1);
    }
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->callchain = take_words(in, cursor_u64(in), 1);
    if (type & PERF_SAMPLE_RAW)
        sample->raw = take_bytes(in, cursor_u32(in));
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t count = cursor_u64(in);
        take_if(in, attr->branch_sample_type & BRANCH_HARDWARE_INDEX);
        sample->branches = take_words(in, count, 3);
        if (attr->branch_sample_type & BRANCH_COUNTERS)
            take_words(in, count, 1);
    }
    if (type & PERF_SAMPLE_REGS_USER)
        sample->user_registers = take_registers(in, attr->sample_regs_user);
    if (type & PERF_SAMPLE_STACK_USER) {
        sample->user_stack = take_bytes(in, cursor_u64(in));
        if (sample->user_stack.size)
            sample->user_stack.size = min_u64(sample->user_stack.size, cursor_u64(in));
    }
}

bool perf_sample_parse(const struct perf_event *event, const struct perf_record *record,
                       struct perf_sample *sample)
{
    const struct event_attr *attr = &event->attr;
    uint64_t type = attr->sample_type;
    struct cursor in = cursor_over(record->bytes, record->size);
    /* Clearing the whole struct at once becomes a string instruction, which is slow to start. */
    sample->pid = sample->tid = sample->cpu = UNKNOWN_ID;
    sample->instruction_latency = sample->retire_latency = 0;
    sample->counters = sample->callchain = sample->branches = (struct words){0};
    sample->user_registers = sample->interrupt_registers = (struct registers){0};
    sample->raw = sample->user_stack = sample->aux = (struct bytes){0};
    cursor_take(&in, RECORD_HEADER_SIZE);
    sample->id = take_if(&in, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_if(&in, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = cursor_u32(&in);
        sample->tid = cursor_u32(&in);
    }
    sample->time = take_if(&in, type & PERF_SAMPLE_TIME);
    sample->address = take_if(&in, type & PERF_SAMPLE_ADDR);
    if (type & PERF_SAMPLE_ID)
        sample->id = cursor_u64(&in);
    sample->stream_id = take_if(&in, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = cursor_u32(&in);
        cursor_u32(&in);
    }
    sample->period = take_if(&in, type & PERF_SAMPLE_PERIOD);
    take_varying_fields(&in, attr, sample);
    sample->weight = take_if(&in, type & (PERF_SAMPLE_WEIGHT | SAMPLE_FIELD_WEIGHT_STRUCT));
    if (type & SAMPLE_FIELD_WEIGHT_STRUCT) {
        sample->instruction_latency = (uint16_t)(sample->weight >> 32);
        sample->retire_latency = (uint16_t)(sample->weight >> 48);
        sample->weight &= UINT32_MAX;
    }
    sample->data_source = take_if(&in, type & PERF_SAMPLE_DATA_SRC);
    sample->transaction = take_if(&in, type & PERF_SAMPLE_TRANSACTION);
    if (type & PERF_SAMPLE_REGS_INTR)
        sample->interrupt_registers = take_registers(&in, attr->sample_regs_intr);
    sample->physical = take_if(&in, type & PERF_SAMPLE_PHYS_ADDR);
    sample->cgroup = take_if(&in, type & SAMPLE_FIELD_CGROUP);
    sample->data_page_size = take_if(&in, type & SAMPLE_FIELD_DATA_PAGE_SIZE);
    sample->code_page_size = take_if(&in, type & SAMPLE_FIELD_CODE_PAGE_SIZE);
    if (type & SAMPLE_FIELD_AUX)
        sample->aux = take_bytes(&in, cursor_u64(&in));
    return !in.failed;
}

size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
    size_t start = out->size;
    struct perf_event_header header = {.type = type, .misc = misc};
    buffer_append(out, &header, sizeof header);
    return start;
}

void record_end(struct buffer *out, size_t start)
{
    size_t used = out->size - start, size = align_up(used, 8);
    if (size > used)
        buffer_extend(out, size - used);
    if (size > UINT16_MAX)
        out->failed = true;
    if (!out->failed)
        memcpy(out->bytes + start + 6, &(uint16_t){(uint16_t)size}, 2);
}

static void put_if(struct buffer *out, uint64_t present, uint64_t value)
{
    if (present)
        buffer_u64(out, value);
}

/* Appends the bytes, and zeros up to `size`. */
static void put_padded(struct buffer *out, struct bytes bytes, size_t size)
{
    uint8_t *room = buffer_extend(out, size);
    if (room && bytes.size)
        memcpy(room, bytes.bytes, min_u64(bytes.size, size));
}

static void put_words(struct buffer *out, struct words words, size_t count)
{
    put_padded(out, (struct bytes){words.bytes, 8 * words.count}, 8 * count);
}

static void put_registers(struct buffer *out, const struct registers *registers, uint64_t mask)
{
    if (!registers->mask) {
        buffer_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
        return;
    }
    buffer_u64(out, registers->abi ? registers->abi : PERF_SAMPLE_REGS_ABI_64);
    for (; mask; mask &= mask - 1) {
        uint64_t value = 0;
        register_value(registers, (unsigned)__builtin_ctzll(mask), &value);
        buffer_u64(out, value);
    }
}

static void put_varying_fields(struct buffer *out, const struct event_attr *attr,
                               const struct perf_sample *sample)
{
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_READ) {
        uint64_t members = sample->counters.count ? word_at(sample->counters, 0) : 0;
        put_words(out, sample->counters, counter_words(attr->read_format, members));
    }
    if (type & PERF_SAMPLE_CALLCHAIN) {
        buffer_u64(out, sample->callchain.count);
        put_words(out, sample->callchain, sample->callchain.count);
    }
    if (type & PERF_SAMPLE_RAW) {
        size_t size = align_up(sample->raw.size + 4, 8) - 4;
        buffer_u32(out, (uint32_t)size);
        put_padded(out, sample->raw, size);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        size_t count = sample->branches.count / 3;
        buffer_u64(out, count);
        put_if(out, attr->branch_sample_type & BRANCH_HARDWARE_INDEX, UINT64_MAX);
        put_words(out, sample->branches, 3 * count);
        if (attr->branch_sample_type & BRANCH_COUNTERS)
            buffer_extend(out, 8 * count);
    }
    if (type & PERF_SAMPLE_REGS_USER)
        put_registers(out, &sample->user_registers, attr->sample_regs_user);
    if (type & PERF_SAMPLE_STACK_USER) {
        size_t size = align_up(sample->user_stack.size, 8);
        buffer_u64(out, size);
        put_padded(out, sample->user_stack, size);
        put_if(out, size, sample->user_stack.size);
    }
}

static uint64_t weight_word(uint64_t type, const struct perf_sample *sample)
{
    if (!(type & SAMPLE_FIELD_WEIGHT_STRUCT))
        return sample->weight;
    return min_u64(sample->weight, UINT32_MAX) | (uint64_t)sample->instruction_latency << 32 |
           (uint64_t)sample->retire_latency << 48;
}

void perf_sample_encode(const struct event_attr *attr, uint16_t misc,
                        const struct perf_sample *sample, struct buffer *out)
{
    uint64_t type = attr->sample_type;
    size_t start = record_begin(out, RECORD_SAMPLE, misc);
    put_if(out, type & PERF_SAMPLE_IDENTIFIER, sample->id);
    put_if(out, type & PERF_SAMPLE_IP, sample->ip);
    put_if(out, type & PERF_SAMPLE_TID, sample->pid | (uint64_t)sample->tid << 32);
    put_if(out, type & PERF_SAMPLE_TIME, sample->time);
    put_if(out, type & PERF_SAMPLE_ADDR, sample->address);
    put_if(out, type & PERF_SAMPLE_ID, sample->id);
    put_if(out, type & PERF_SAMPLE_STREAM_ID, sample->stream_id);
    put_if(out, type & PERF_SAMPLE_CPU, sample->cpu);
    put_if(out, type & PERF_SAMPLE_PERIOD, sample->period);
    put_varying_fields(out, attr, sample);
    put_if(out, type & (PERF_SAMPLE_WEIGHT | SAMPLE_FIELD_WEIGHT_STRUCT),
           weight_word(type, sample));
    put_if(out, type & PERF_SAMPLE_DATA_SRC, sample->data_source);
    put_if(out, type & PERF_SAMPLE_TRANSACTION, sample->transaction);
    if (type & PERF_SAMPLE_REGS_INTR)
        put_registers(out, &sample->interrupt_registers, attr->sample_regs_intr);
    put_if(out, type & PERF_SAMPLE_PHYS_ADDR, sample->physical);
    put_if(out, type & SAMPLE_FIELD_CGROUP, sample->cgroup);
    put_if(out, type & SAMPLE_FIELD_DATA_PAGE_SIZE, sample->data_page_size);
    put_if(out, type & SAMPLE_FIELD_CODE_PAGE_SIZE, sample->code_page_size);
    if (type & SAMPLE_FIELD_AUX) {
        size_t size = align_up(sample->aux.size, 8);
        buffer_u64(out, size);
        put_padded(out, sample->aux, size);
    }
    record_end(out, start);
}
