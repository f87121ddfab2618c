#include "synth/payload_text.h"

#include <inttypes.h>

enum payload_kind {
    PAYLOAD_PTWRITE,
    PAYLOAD_MWAIT,
    PAYLOAD_POWER_ENTRY,
    PAYLOAD_EXECUTION_STOP,
    PAYLOAD_POWER_EXIT,
    PAYLOAD_FREQUENCY,
    PAYLOAD_PSB,
    PAYLOAD_CONTROL_EVENT,
    PAYLOAD_INTERRUPT_FLAG,
};

enum {
    TEXT_WIDTH = 34,
};

static unsigned field(uint64_t word, unsigned low, unsigned high)
{
    return (unsigned)bits_of(word, low, high);
}

/* A payload that is all text is shown as text too. */
static void describe_ptwrite(struct buffer *out, uint32_t flags, uint64_t value)
{
    char letters[9] = "";
    uint64_t rest = value;
    for (size_t i = 0; field(rest, 0, 7) >= ' ' && field(rest, 0, 7) <= '~'; rest >>= 8)
        letters[i++] = (char)rest;
    buffer_printf(out, " IP: %u payload: %#" PRIx64 " %s ", flags & 1, value, rest ? "" : letters);
}

static void describe_frequency(struct buffer *out, uint32_t flags, uint32_t kilohertz)
{
    unsigned ratio = field(flags, 0, 7), nominal = field(flags, 16, 23);
    buffer_printf(out, " cbr: %2u freq: %4u MHz ", ratio, (kilohertz + 500) / 1000);
    if (nominal)
        buffer_printf(out, "(%3u%%) ", (1000 * ratio / nominal + 5) / 10);
}

static void describe_control_event(struct buffer *out, uint32_t flags, struct cursor *in)
{
    static const char *const types[] = {NULL,       "INTR", "IRET",    "SMI",    "RSM",
                                        "SIPI",     "INIT", "VMENTRY", "VMEXIT", "VMEXIT_INTR",
                                        "SHUTDOWN", NULL,   "UINTR",   "UIRET"};
    static const char *const data_types[] = {"PFA", "VMXQ", "VMXR"};
    unsigned type = field(flags, 0, 4);
    if (type < COUNT_OF(types) && types[type])
        buffer_printf(out, " cfe: %s", types[type]);
    else
        buffer_printf(out, " cfe: %u", type);
    buffer_printf(out, " IP: %u vector: %u", field(flags, 7, 7), field(flags, 8, 15));
    for (unsigned left = field(flags, 16, 31); left && !in->failed; left--) {
        unsigned id = field(cursor_u64(in), 0, 7);
        if (id < COUNT_OF(data_types))
            buffer_printf(out, " %s: %#" PRIx64, data_types[id], cursor_u64(in));
        else
            buffer_printf(out, " %u: %#" PRIx64, id, cursor_u64(in));
    }
}

/* The kinds whose flags are followed by one word. */
static void describe_word(struct buffer *out, uint64_t kind, uint32_t flags, uint64_t value)
{
    if (kind == PAYLOAD_PTWRITE)
        describe_ptwrite(out, flags, value);
    else if (kind == PAYLOAD_MWAIT)
        buffer_printf(out, " hints: %#x extensions: %#x ", field(value, 0, 7),
                      field(value, 32, 33));
    else if (kind == PAYLOAD_POWER_ENTRY)
        buffer_printf(out, " hw: %u cstate: %u sub-cstate: %u ", field(value, 7, 7),
                      field(value, 12, 15), field(value, 8, 11));
    else if (kind == PAYLOAD_POWER_EXIT)
        buffer_printf(out, " deepest cstate: %u last cstate: %u wake reason: %#x ",
                      field(value, 0, 3), field(value, 4, 7), field(value, 8, 11));
    else if (kind == PAYLOAD_PSB)
        buffer_printf(out, " psb offs: %#" PRIx64, value);
}

void payload_text_append(struct buffer *out, uint64_t config, struct bytes raw)
{
    size_t start = out->size;
    struct cursor in = cursor_over(raw.bytes, raw.size);
    uint32_t flags = cursor_u32(&in);
    if (config == PAYLOAD_EXECUTION_STOP)
        buffer_printf(out, " IP: %u ", flags & 1);
    else if (config == PAYLOAD_FREQUENCY)
        describe_frequency(out, flags, cursor_u32(&in));
    else if (config == PAYLOAD_CONTROL_EVENT)
        describe_control_event(out, flags, &in);
    else if (config == PAYLOAD_INTERRUPT_FLAG)
        buffer_printf(out, " IFLAG: %u->%u %s branch", ~flags & 1, flags & 1,
                      flags & 2 ? "via" : "non");
    else
        describe_word(out, config, flags, cursor_u64(&in));
    size_t size = out->size - start;
    if (in.failed)
        buffer_truncate(out, start);
    else if (size && size < TEXT_WIDTH)
        buffer_printf(out, "%*s", (int)(TEXT_WIDTH - size), "");
}
