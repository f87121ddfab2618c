/* The members of perf_event_attr, by the names in the kernel's header. */
#include <inttypes.h>

#include "perfdata/text/text.h"

static void put_decimal(struct buffer *out, const char *name, uint64_t value)
{
    if (value)
        buffer_printf(out, ", %s = %" PRIu64, name, value);
}

static void put_hex(struct buffer *out, const char *name, uint64_t value)
{
    if (value)
        buffer_printf(out, ", %s = %#" PRIx64, name, value);
}

/* `names` has one word for each bit, from the lowest. */
static struct bytes name_of_bit(const char *names, unsigned bit)
{
    for (; bit && *names; bit--) {
        names += strcspn(names, " ");
        names += *names == ' ';
    }
    return (struct bytes){(const uint8_t *)names, strcspn(names, " ")};
}

static void put_bits(struct buffer *out, const char *name, uint64_t value, const char *names,
                     bool *is_first)
{
    for (; value; value &= value - 1) {
        struct bytes word = name_of_bit(names, (unsigned)__builtin_ctzll(value));
        if (!word.size)
            return;
        if (*is_first)
            buffer_printf(out, ", %s = ", name);
        else
            buffer_u8(out, '|');
        buffer_append(out, word.bytes, word.size);
        *is_first = false;
    }
}

static void put_sample_type(struct buffer *out, uint64_t type)
{
    static const char names[] = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW "
                                "BRANCH_STACK REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER "
                                "TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE "
                                "CODE_PAGE_SIZE WEIGHT_STRUCT";
    /* perf's order is not quite that of the bits. */
    static const uint64_t runs[] = {
        PERF_SAMPLE_WEIGHT - 1, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_REGS_INTR,
        PERF_SAMPLE_DATA_SRC, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_TRANSACTION,
        ~(uint64_t)(PERF_SAMPLE_PHYS_ADDR - 1)};
    bool is_first = true;
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        put_bits(out, "sample_type", type & runs[i], names, &is_first);
}

static void put_flags(struct buffer *out, uint64_t flags)
{
    static const char names[] =
        "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle "
        "mmap comm freq inherit_stat enable_on_exec task watermark precise_ip - mmap_data "
        "sample_id_all exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user "
        "mmap2 comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event "
        "aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap";
    for (unsigned bit = 0; bit < 64; bit++) {
        struct bytes name = name_of_bit(names, bit);
        bool is_precision = BIT(bit) == ATTR_PRECISE(1);
        uint64_t value = bits_of(flags, bit, bit + is_precision);
        if (value && name.size)
            buffer_printf(out, ", %.*s = %" PRIu64, (int)name.size, name.bytes, value);
        bit += is_precision;
    }
}

void put_attr(struct buffer *out, const struct event_attr *attr)
{
    put_decimal(out, "type", attr->type);
    put_decimal(out, "size", attr->size);
    put_hex(out, "config", attr->config);
    put_decimal(out, "{ sample_period, sample_freq }", attr->period);
    put_sample_type(out, attr->sample_type);
    put_bits(out, "read_format", attr->read_format,
             "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST", &(bool){true});
    put_flags(out, attr->flags);
    put_decimal(out, "{ wakeup_events, wakeup_watermark }", attr->wakeup);
    put_decimal(out, "bp_type", attr->breakpoint_type);
    put_hex(out, "{ bp_addr, config1 }", attr->config1);
    put_hex(out, "{ bp_len, config2 }", attr->config2);
    put_bits(out, "branch_sample_type", attr->branch_sample_type,
             "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "
             "IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS",
             &(bool){true});
    put_hex(out, "sample_regs_user", attr->sample_regs_user);
    put_decimal(out, "sample_stack_user", attr->sample_stack_user);
    put_decimal(out, "clockid", (uint32_t)attr->clockid);
    put_hex(out, "sample_regs_intr", attr->sample_regs_intr);
    put_decimal(out, "aux_watermark", attr->aux_watermark);
    put_decimal(out, "sample_max_stack", attr->sample_max_stack);
    put_decimal(out, "aux_sample_size", attr->aux_sample_size);
    put_decimal(out, "sig_data", attr->sig_data);
    put_hex(out, "config3", attr->config3);
}
