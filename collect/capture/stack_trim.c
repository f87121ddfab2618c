#include "collect/capture/stack_trim.h"

#include <sys/uio.h>

#include "base/hash.h"
#include "decoder/insn.h"

enum {
    NEAREST_BYTES = 64,
    CODE_REACH = 16,        /* on either side of a tick */
    FRAME_RECORD_SIZE = 16, /* the caller's frame pointer, and the return address */
};

/* Spares the decoder the places where no lock prefix, exchange or system call stands. */
static bool may_start_there(enum arch arch, const uint8_t *code, size_t at)
{
    if (arch == ARCH_AARCH64)
        return at % 4 == 0;
    return code[at] == 0xf0 || (code[at] & ~1) == 0x86 || (code[at] == 0x0f && code[at + 1] == 5);
}

/* Beside an atomic or a system call. Also true if the code cannot be read. */
static bool may_be_in_lock(enum arch arch, uint32_t pid, uint64_t ip)
{
    uint8_t code[2 * CODE_REACH];
    uint64_t start = ip - CODE_REACH;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
    struct iovec here = {code, sizeof code}, there = {(void *)start, sizeof code};
    if (process_vm_readv((pid_t)pid, &here, 1, &there, 1, 0) != sizeof code)
        return true;
    for (size_t at = 0; at <= CODE_REACH + 4; at++) {
        struct insn insn;
        if (may_start_there(arch, code, at) &&
            insn_decode(arch, code + at, sizeof code - at, start + at, &insn) &&
            (insn.flow == FLOW_SYSTEM || (insn.access_count && insn.accesses[0].atomic)))
            return true;
    }
    return false;
}

/* A tick in the kernel goes by the user's code that it came from. */
static bool needs_callers(struct stack_trim *trim, const struct perf_sample *tick)
{
    uint64_t ip = tick->ip;
    register_value(&tick->user_registers, insn_ip_register(trim->arch), &ip);
    uint64_t hash = hash_u64(ip);
    uint32_t tag = (uint32_t)(hash >> 32) | 1, *recent = &trim->recent[hash % TRIM_RECENT_PLACES];
    if (*recent == tag)
        return true;
    *recent = tag;
    uint32_t *known = &trim->known[hash % TRIM_KNOWN_PLACES];
    if ((*known | 1) != tag)
        *known = may_be_in_lock(trim->arch, tick->pid, ip) ? tag : tag - 1;
    return *known & 1;
}

/* Unoptimised code loads its pointers from slots all over its frame, so that is kept whole. */
static size_t bytes_to_keep(const struct stack_trim *trim, const struct perf_sample *tick)
{
    const struct bytes *stack = &tick->user_stack;
    uint64_t sp, frame;
    if (!register_value(&tick->user_registers, insn_stack_register(trim->arch), &sp) ||
        !register_value(&tick->user_registers, insn_frame_register(trim->arch), &frame) ||
        frame - sp >= stack->size || frame - sp + FRAME_RECORD_SIZE > stack->size)
        return NEAREST_BYTES;
    /* There the slots lie above the record, and end at the caller's. */
    if (trim->arch == ARCH_AARCH64)
        frame = load_u64(stack->bytes + (frame - sp));
    return max_u64(NEAREST_BYTES,
                   align_up(min_u64(frame - sp, stack->size), 8) + FRAME_RECORD_SIZE);
}

/* Moves the record down to `to`, and returns its size there. */
static size_t move_trimmed(struct stack_trim *trim, const struct perf_record *record, uint8_t *to)
{
    struct perf_sample tick;
    bool is_cold = record->type == RECORD_SAMPLE &&
                   perf_sample_parse(&trim->event, record, &tick) &&
                   tick.user_stack.size > NEAREST_BYTES && !needs_callers(trim, &tick);
    uint64_t kept = is_cold ? bytes_to_keep(trim, &tick) : 0;
    if (!is_cold || kept >= tick.user_stack.size) {
        memmove(to, record->bytes, record->size);
        return record->size;
    }
    /* A word before the stack says how much room it has, and one after how much of that is used. */
    size_t start = (size_t)(tick.user_stack.bytes - record->bytes);
    size_t after = start + load_u64(tick.user_stack.bytes - 8) + 8;
    uint16_t size = (uint16_t)(start + kept + 8 + (record->size - after));
    memmove(to, record->bytes, start + kept);
    memcpy(to + offsetof(struct perf_event_header, size), &size, sizeof size);
    memcpy(to + start - 8, &kept, 8);
    memcpy(to + start + kept, &kept, 8);
    memmove(to + start + kept + 8, record->bytes + after, record->size - after);
    return size;
}

size_t stack_trim_records(struct stack_trim *trim, uint8_t *records, size_t size)
{
    struct cursor rest = cursor_over(records, size);
    size_t kept = 0;
    for (struct perf_record record; perf_record_next(&rest, &record);)
        kept += move_trimmed(trim, &record, records + kept);
    return kept;
}
