/* SPE packets as text. */
#include <inttypes.h>

#include "decoder/spe/packet.h"

enum {
    SHOWN_BYTES = 10, /* the longest packet */
};

static void add_if(struct buffer *out, uint64_t condition, const char *word)
{
    if (condition)
        buffer_printf(out, " %s", word);
}

static void format_events(struct buffer *out, uint64_t events)
{
    /* clang-format off */
    static const char *const names[64] = {
        "exception", "retired", "l1d-access", "l1d-refill", "tlb-access", "tlb-walk", "not-taken",
        "mispredicted", "llc-access", "llc-miss", "remote-access", "misaligned",
        [16] = "transactional", "partial-predicate", "empty-predicate", "l2d-access", "l2d-miss",
        "modified", "recently-fetched", "snooped", "streaming-sve", "shared-sme"};
    /* clang-format on */
    buffer_printf(out, "events 0x%" PRIx64, events);
    for (unsigned bit = 0; bit < COUNT_OF(names); bit++) {
        if (names[bit])
            add_if(out, events & BIT(bit), names[bit]);
        else if (events & BIT(bit))
            buffer_printf(out, " bit%u", bit);
    }
}

static void format_sve(struct buffer *out, uint64_t payload)
{
    buffer_printf(out, " sve %u-bit", 32u << bits_of(payload, 4, 6));
    add_if(out, payload & BIT(2), "predicated");
}

static const char *memory_subclass(uint64_t payload)
{
    if (payload == 0x25)
        return "memset";
    switch (payload & ~(uint64_t)SPE_MEMORY_STORE) {
    case 0x00:
        return "general-register";
    case 0x04:
        return "simd-fp";
    case 0x10:
        return "unspecified-register";
    case 0x14:
        return "memory-tag";
    case 0x20:
        return "memcpy";
    case 0x30:
        return "system-register";
    default:
        return NULL;
    }
}

static void format_memory_operation(struct buffer *out, uint64_t payload)
{
    buffer_puts(out, payload & SPE_MEMORY_STORE ? "store" : "load");
    if (spe_memory_is_extended(payload)) {
        add_if(out, payload & SPE_MEMORY_ATOMIC, "atomic");
        add_if(out, payload & SPE_MEMORY_EXCLUSIVE, "exclusive");
        add_if(out, payload & SPE_MEMORY_ORDERED, "acquire-release");
    } else if ((payload & 0x0a) == 0x08) {
        format_sve(out, payload);
        add_if(out, payload & BIT(7), "gather-scatter");
    } else if (memory_subclass(payload)) {
        buffer_printf(out, " %s", memory_subclass(payload));
    } else {
        buffer_printf(out, " 0x%" PRIx64, payload);
    }
}

static void format_operation(struct buffer *out, unsigned class, uint64_t payload)
{
    buffer_puts(out, "operation ");
    if (class == SPE_CLASS_MEMORY) {
        format_memory_operation(out, payload);
    } else if (class == SPE_CLASS_BRANCH) {
        buffer_puts(out, "branch");
        add_if(out, payload & SPE_BRANCH_CONDITIONAL, "conditional");
        add_if(out, payload & SPE_BRANCH_INDIRECT, "indirect");
        add_if(out, payload & SPE_BRANCH_GUARDED, "guarded-stack");
        add_if(out, (payload & SPE_BRANCH_KIND) == SPE_BRANCH_CALL, "call");
        add_if(out, (payload & SPE_BRANCH_KIND) == SPE_BRANCH_RETURN, "return");
    } else if (class != SPE_CLASS_OTHER) {
        buffer_printf(out, "class %u 0x%" PRIx64, class, payload);
    } else if ((payload & 0x89) == 0x08) {
        buffer_puts(out, "other");
        format_sve(out, payload);
        add_if(out, payload & BIT(1), "floating-point");
    } else {
        buffer_puts(out, payload & 1 ? "other conditional" : "other");
    }
}

static void format_address(struct buffer *out, unsigned index, uint64_t payload)
{
    static const char *const names[] = {"pc", "target", "virt-addr", "phys-addr",
                                        "previous-target"};
    if (index >= COUNT_OF(names)) {
        buffer_printf(out, "address %u 0x%" PRIx64, index, payload);
        return;
    }
    buffer_printf(out, "%s 0x%" PRIx64, names[index],
                  index == SPE_ADDRESS_VIRTUAL ? payload : spe_bare_address(payload));
    if (index == SPE_ADDRESS_VIRTUAL)
        return;
    if (index != SPE_ADDRESS_PHYSICAL)
        buffer_printf(out, " el=%u", spe_exception_level(payload));
    buffer_printf(out, " ns=%" PRIu64, payload >> 63);
    if (index == SPE_ADDRESS_PHYSICAL && (payload & BIT(62)))
        buffer_printf(out, " checked tag=%" PRIu64, bits_of(payload, 56, 59));
}

static void format_counter(struct buffer *out, unsigned index, uint64_t payload)
{
    static const char *const names[] = {"total-latency", "issue-latency", "xlat-latency"};
    if (index < COUNT_OF(names))
        buffer_printf(out, "%s %" PRIu64, names[index], payload);
    else
        buffer_printf(out, "counter %u %" PRIu64, index, payload);
}

void spe_packet_format(struct buffer *out, const struct spe_packet *packet)
{
    switch (packet->type) {
    case SPE_PACKET_BAD:
        buffer_puts(out, "bad header");
        break;
    case SPE_PACKET_PADDING:
    case SPE_PACKET_ALIGNMENT:
        buffer_printf(out, "%s %zu bytes",
                      packet->type == SPE_PACKET_PADDING ? "padding" : "alignment",
                      packet->header_size);
        break;
    case SPE_PACKET_END:
        buffer_puts(out, "end");
        break;
    case SPE_PACKET_TIMESTAMP:
        buffer_printf(out, "timestamp %" PRIu64, packet->payload);
        break;
    case SPE_PACKET_EVENTS:
        format_events(out, packet->payload);
        break;
    case SPE_PACKET_DATA_SOURCE:
        buffer_printf(out, "data-source %" PRIu64, packet->payload);
        break;
    case SPE_PACKET_CONTEXT:
        buffer_printf(out, "context 0x%" PRIx64 " el%u", packet->payload, packet->index + 1);
        break;
    case SPE_PACKET_OPERATION:
        format_operation(out, packet->index, packet->payload);
        break;
    case SPE_PACKET_ADDRESS:
        format_address(out, packet->index, packet->payload);
        break;
    case SPE_PACKET_COUNTER:
        format_counter(out, packet->index, packet->payload);
        break;
    }
}

void spe_dump(struct buffer *out, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        struct spe_packet packet;
        bool whole = spe_packet_read(bytes + at, size - at, at, &packet);
        size_t length = whole ? packet.header_size + packet.payload_size : size - at;
        buffer_printf(out, "  %08zx: ", at);
        for (size_t i = 0; i < SHOWN_BYTES; i++) {
            if (i < length)
                buffer_printf(out, "%02x ", bytes[at + i]);
            else
                buffer_puts(out, "   ");
        }
        if (whole)
            spe_packet_format(out, &packet);
        else
            buffer_puts(out, "packet continues past this buffer");
        buffer_puts(out, "\n");
        at += length;
    }
}
