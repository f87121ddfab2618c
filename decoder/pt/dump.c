#include <inttypes.h>
#include <string.h>

#include "decoder/pt/packet.h"

enum {
    BYTES_PER_LINE = 16,
    FOLDED_PADS = 8, /* trailing PADs share a packet's line up to this many bytes */
};

static const char *const packet_names[] = {
    [IPT_PAD] = "PAD",           [IPT_TNT] = "TNT",         [IPT_TIP] = "TIP",
    [IPT_TIP_PGE] = "TIP.PGE",   [IPT_TIP_PGD] = "TIP.PGD", [IPT_FUP] = "FUP",
    [IPT_TSC] = "TSC",           [IPT_TMA] = "TMA",         [IPT_MTC] = "MTC",
    [IPT_CYC] = "CYC",           [IPT_CBR] = "CBR",         [IPT_MODE_EXEC] = "MODE.Exec",
    [IPT_MODE_TSX] = "MODE.TSX", [IPT_PSB] = "PSB",         [IPT_PSBEND] = "PSBEND",
    [IPT_OVF] = "OVF",           [IPT_STOP] = "TraceSTOP",  [IPT_PIP] = "PIP",
    [IPT_VMCS] = "VMCS",         [IPT_MNT] = "MNT",         [IPT_PTW] = "PTWRITE",
    [IPT_EXSTOP] = "EXSTOP",     [IPT_MWAIT] = "MWAIT",     [IPT_PWRE] = "PWRE",
    [IPT_PWRX] = "PWRX",         [IPT_BBP] = "BBP",         [IPT_BIP] = "BIP",
    [IPT_BEP] = "BEP",           [IPT_CFE] = "CFE",         [IPT_EVD] = "EVD",
    [IPT_TRIG] = "TRIG",
};

static unsigned field(const struct ipt_packet *packet, unsigned low, unsigned high)
{
    return (unsigned)bits_of(packet->payload, low, high);
}

/* The packets whose text starts with their whole payload. */
static void describe_payload(const struct ipt_packet *packet, struct buffer *out)
{
    buffer_printf(out, " 0x%" PRIx64, packet->payload);
    if (packet->type == IPT_PTW)
        buffer_printf(out, " IP:%d", packet->has_fup);
    else if (packet->type == IPT_MWAIT)
        buffer_printf(out, " Hints 0x%x Extensions 0x%x", field(packet, 0, 7),
                      field(packet, 32, 33));
    else if (packet->type == IPT_PWRE)
        buffer_printf(out, " HW:%u CState:%u Sub-CState:%u", field(packet, 7, 7),
                      field(packet, 12, 15), field(packet, 8, 11));
    else if (packet->type == IPT_PWRX)
        buffer_printf(out, " Last CState:%u Deepest CState:%u Wake Reason 0x%x",
                      field(packet, 4, 7), field(packet, 0, 3), field(packet, 8, 11));
}

static void describe(const struct ipt_packet *packet, struct buffer *out)
{
    buffer_puts(out, packet_names[packet->type]);
    switch (packet->type) {
    case IPT_PAD:
    case IPT_PSB:
    case IPT_PSBEND:
    case IPT_OVF:
    case IPT_STOP:
        break;
    case IPT_TNT:
        buffer_puts(out, " ");
        for (unsigned bit = packet->detail; bit--;)
            buffer_puts(out, packet->payload & BIT(bit) ? "T" : "N");
        buffer_printf(out, " (%u)", packet->detail);
        break;
    case IPT_TIP:
    case IPT_TIP_PGE:
    case IPT_TIP_PGD:
    case IPT_FUP:
        if (packet->detail)
            describe_payload(packet, out);
        else
            buffer_puts(out, " no ip");
        break;
    case IPT_TMA:
        if (packet->detail == IPT_CORRUPT_TMA)
            buffer_puts(out, " corrupt");
        else
            buffer_printf(out, " CTC 0x%x FC 0x%x", field(packet, 0, 15), packet->detail);
        break;
    case IPT_MODE_EXEC:
        buffer_printf(out, " IF:%u %d", field(packet, 2, 2),
                      field(packet, 0, 0)   ? 64
                      : field(packet, 1, 1) ? 32
                                            : 16);
        break;
    case IPT_MODE_TSX:
        buffer_printf(out, " TXAbort:%u InTX:%u", field(packet, 1, 1), field(packet, 0, 0));
        break;
    case IPT_PIP:
        buffer_printf(out, " 0x%" PRIx64 " (NR=%u)", packet->payload >> 1, field(packet, 0, 0));
        break;
    case IPT_EXSTOP:
    case IPT_BEP:
        buffer_printf(out, " IP:%d", packet->has_fup);
        break;
    case IPT_BBP:
        buffer_printf(out, " SZ %u-byte Type 0x%x", packet->detail, field(packet, 0, 4));
        break;
    case IPT_BIP:
        buffer_printf(out, " ID 0x%02x Value 0x%" PRIx64, packet->detail, packet->payload);
        break;
    case IPT_CFE:
        buffer_printf(out, " IP:%d Type 0x%02x Vector 0x%x", packet->has_fup, packet->detail,
                      field(packet, 0, 7));
        break;
    case IPT_EVD:
        buffer_printf(out, " Type 0x%02x Payload 0x%" PRIx64, packet->detail, packet->payload);
        break;
    case IPT_TRIG:
        buffer_printf(out, " IP:%d Multiple:%d Triggers 0x%x Count %u", packet->has_fup,
                      packet->detail >> 5 & 1, field(packet, 0, 7), field(packet, 8, 23));
        break;
    default:
        describe_payload(packet, out);
    }
}

static void append_bytes(const uint8_t *bytes, size_t size, struct buffer *out)
{
    static const char digits[] = "0123456789abcdef";
    char columns[3 * BYTES_PER_LINE + 1];
    memset(columns, ' ', sizeof columns);
    for (size_t i = 0; i < size; i++) {
        columns[3 * i + 1] = digits[bytes[i] >> 4];
        columns[3 * i + 2] = digits[bytes[i] & 15];
    }
    buffer_append(out, columns, sizeof columns);
}

void ipt_dump(const uint8_t *bytes, size_t size, uint64_t origin, struct buffer *out)
{
    struct ipt_packet_context context = {0};
    for (size_t at = 0; at < size && !out->failed;) {
        struct ipt_packet packet;
        bool valid = ipt_packet_read(&context, bytes + at, size - at, &packet);
        size_t length = valid ? packet.size : 1;
        while (valid && length < FOLDED_PADS && at + length < size && !bytes[at + length])
            length++;
        buffer_printf(out, ".  %08" PRIx64 ": ", origin + at);
        append_bytes(bytes + at, length, out);
        if (valid)
            describe(&packet, out);
        else
            buffer_puts(out, "Bad packet!");
        buffer_puts(out, "\n");
        at += length;
    }
}
