#include "decoder/pt/packet.h"

enum {
    LONGEST_CYC = 10,
    TRIG_HAS_FUP = 0x80,
    TRIG_HAS_COUNT = 0x40,
};

static const uint8_t psb_pattern[IPT_PSB_SIZE] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                                  2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

/* A packet of `header` opcode bytes and a little-endian payload. */
struct shape {
    uint8_t type, header, payload;
    bool has_fup;
};

static const struct shape extended_shapes[256] = {
    [0x03] = {IPT_CBR, 2, 2, false},    [0x12] = {IPT_PTW, 2, 4, false},
    [0x13] = {IPT_CFE, 3, 1, false},    [0x22] = {IPT_PWRE, 2, 2, false},
    [0x23] = {IPT_PSBEND, 2, 0, false}, [0x32] = {IPT_PTW, 2, 8, false},
    [0x33] = {IPT_BEP, 2, 0, false},    [0x43] = {IPT_PIP, 2, 6, false},
    [0x53] = {IPT_EVD, 3, 8, false},    [0x62] = {IPT_EXSTOP, 2, 0, false},
    [0x63] = {IPT_BBP, 2, 1, false},    [0x73] = {IPT_TMA, 2, 5, false},
    [0x82] = {IPT_PSB, 16, 0, false},   [0x83] = {IPT_STOP, 2, 0, false},
    [0x92] = {IPT_PTW, 2, 4, true},     [0xa2] = {IPT_PWRX, 2, 5, false},
    [0xa3] = {IPT_TNT, 2, 6, false},    [0xb2] = {IPT_PTW, 2, 8, true},
    [0xb3] = {IPT_BEP, 2, 0, true},     [0xc2] = {IPT_MWAIT, 2, 8, false},
    [0xc3] = {IPT_MNT, 3, 8, false},    [0xc8] = {IPT_VMCS, 2, 5, false},
    [0xe2] = {IPT_EXSTOP, 2, 0, true},  [0xf3] = {IPT_OVF, 2, 0, false},
};

static bool read_shape(struct shape shape, const uint8_t *bytes, size_t size,
                       struct ipt_packet *packet)
{
    packet->type = shape.type;
    packet->has_fup = shape.has_fup;
    packet->size = (uint8_t)(shape.header + shape.payload);
    if (packet->size > size)
        return false;
    for (unsigned i = 0; i < shape.payload; i++)
        packet->payload |= (uint64_t)bytes[shape.header + i] << (8 * i);
    return true;
}

/* The highest set bit only marks where the branches begin. */
static bool take_stop_bit(struct ipt_packet *packet)
{
    if (!packet->payload)
        return false;
    packet->detail = (uint16_t)(63 - __builtin_clzll(packet->payload));
    packet->payload -= BIT(packet->detail);
    return true;
}

/* Erratum SKZ84: in a virtual machine, a TMA can have reserved bits set and a byte too many. */
static bool split_tma(size_t size, struct ipt_packet *packet)
{
    bool is_corrupt = packet->payload & UINT64_C(0xfe00ff0000);
    packet->detail = is_corrupt ? IPT_CORRUPT_TMA : (uint16_t)bits_of(packet->payload, 24, 32);
    packet->payload &= 0xffff;
    packet->size += is_corrupt;
    return packet->size <= size;
}

static bool read_extended(const uint8_t *bytes, size_t size, struct ipt_packet *packet)
{
    if (size < 2 || !extended_shapes[bytes[1]].header ||
        !read_shape(extended_shapes[bytes[1]], bytes, size, packet))
        return false;
    switch (packet->type) {
    case IPT_PSB:
        return memcmp(bytes, psb_pattern, IPT_PSB_SIZE) == 0;
    case IPT_TNT:
        return take_stop_bit(packet);
    case IPT_MNT:
        return bytes[2] == 0x88;
    case IPT_TMA:
        return split_tma(size, packet);
    case IPT_BBP:
        packet->detail = packet->payload & 0x80 ? 4 : 8;
        packet->payload &= 0x1f;
        return true;
    case IPT_CFE:
        packet->detail = bytes[2] & 0x1f;
        packet->has_fup = bytes[2] & 0x80;
        return true;
    case IPT_EVD:
        packet->detail = bytes[2] & 0x3f;
        return true;
    default:
        return true;
    }
}

static bool read_cyc(const uint8_t *bytes, size_t size, struct ipt_packet *packet)
{
    packet->type = IPT_CYC;
    packet->payload = bytes[0] >> 3;
    packet->size = 1;
    for (bool more = bytes[0] & 4; more; packet->size++) {
        if (packet->size >= size || packet->size == LONGEST_CYC)
            return false;
        packet->payload |= (uint64_t)(bytes[packet->size] >> 1) << (7 * packet->size - 2);
        more = bytes[packet->size] & 1;
    }
    return true;
}

static bool read_ip(enum ipt_packet_type type, const uint8_t *bytes, size_t size,
                    struct ipt_packet *packet)
{
    static const uint8_t sizes[8] = {0, 2, 4, 6, 6, 0, 8, 0};
    packet->detail = bytes[0] >> 5;
    return packet->detail != 5 && packet->detail != 7 &&
           read_shape((struct shape){(uint8_t)type, 1, sizes[packet->detail], false}, bytes, size,
                      packet);
}

static bool read_mode(const uint8_t *bytes, size_t size, struct ipt_packet *packet)
{
    if (size < 2 || bytes[1] >> 5 > 1)
        return false;
    packet->type = bytes[1] >> 5 ? IPT_MODE_TSX : IPT_MODE_EXEC;
    packet->size = 2;
    packet->payload = bytes[1] & 0x1f;
    return true;
}

/* The payload is a bit for each trigger, and above them perhaps a count of instructions. */
static bool read_trigger(const uint8_t *bytes, size_t size, struct ipt_packet *packet)
{
    if (size < 2)
        return false;
    packet->detail = bytes[1];
    return read_shape(
        (struct shape){IPT_TRIG, 2, bytes[1] & TRIG_HAS_COUNT ? 3 : 1, bytes[1] & TRIG_HAS_FUP},
        bytes, size, packet);
}

static bool read_packet(uint8_t item_size, const uint8_t *bytes, size_t size,
                        struct ipt_packet *packet)
{
    uint8_t first = bytes[0];
    if (item_size && (first & 7) == 4) {
        packet->detail = first >> 3;
        return read_shape((struct shape){IPT_BIP, 1, item_size, false}, bytes, size, packet);
    }
    if (first == IPT_EXTENDED)
        return read_extended(bytes, size, packet);
    if (!(first & 1)) {
        packet->type = first ? IPT_TNT : IPT_PAD;
        packet->size = 1;
        packet->payload = first >> 1;
        return !first || take_stop_bit(packet);
    }
    if ((first & 3) == 3)
        return read_cyc(bytes, size, packet);
    switch (first & 0x1f) {
    case 0x0d:
        return read_ip(IPT_TIP, bytes, size, packet);
    case 0x11:
        return read_ip(IPT_TIP_PGE, bytes, size, packet);
    case 0x01:
        return read_ip(IPT_TIP_PGD, bytes, size, packet);
    case 0x1d:
        return read_ip(IPT_FUP, bytes, size, packet);
    default:
        break;
    }
    if (first == 0x99)
        return read_mode(bytes, size, packet);
    if (first == 0xd9)
        return read_trigger(bytes, size, packet);
    if (first == 0x19)
        return read_shape((struct shape){IPT_TSC, 1, 7, false}, bytes, size, packet);
    return first == IPT_MTC_OPCODE &&
           read_shape((struct shape){IPT_MTC, 1, 1, false}, bytes, size, packet);
}

bool ipt_packet_read(struct ipt_packet_context *context, const uint8_t *bytes, size_t size,
                     struct ipt_packet *packet)
{
    const uint64_t keep_block_open = BIT(IPT_PAD) | BIT(IPT_TSC) | BIT(IPT_TMA) | BIT(IPT_MTC) |
                                     BIT(IPT_CYC) | BIT(IPT_CBR) | BIT(IPT_FUP) | BIT(IPT_MNT) |
                                     BIT(IPT_EXSTOP) | BIT(IPT_PWRE) | BIT(IPT_PWRX) | BIT(IPT_BIP);
    *packet = (struct ipt_packet){0};
    if (!size || !read_packet(context->item_size, bytes, size, packet))
        return false;
    if (packet->type == IPT_BBP)
        context->item_size = (uint8_t)packet->detail;
    else if (!(keep_block_open & BIT(packet->type)))
        context->item_size = 0;
    return true;
}

uint64_t ipt_packet_ip(const struct ipt_packet *packet, uint64_t last_ip)
{
    static const uint64_t kept[8] = {[1] = ~(BIT(16) - 1), ~(BIT(32) - 1), 0, ~(BIT(48) - 1)};
    if (packet->detail == 3 && (packet->payload & BIT(47)))
        return packet->payload | ~(BIT(48) - 1);
    return packet->payload | (last_ip & kept[packet->detail & 7]);
}

size_t ipt_find_psb(const uint8_t *bytes, size_t size)
{
    const uint8_t *found = size ? memmem(bytes, size, psb_pattern, IPT_PSB_SIZE) : NULL;
    if (!found)
        return size;
    /* The payload before a PSB can look like its start; no packet after one does. */
    size_t at = (size_t)(found - bytes);
    while (size - at >= IPT_PSB_SIZE + 2 && memcmp(bytes + at + IPT_PSB_SIZE, psb_pattern, 2) == 0)
        at += 2;
    return at;
}
