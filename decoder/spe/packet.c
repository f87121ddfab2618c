#include "decoder/spe/packet.h"

enum {
    HEADER_PADDING = 0x00,
    HEADER_END = 0x01,
    HEADER_EXTENDED = 0x20, /* with two bits of index */
};

static const struct {
    uint8_t mask, value, index_mask;
    enum spe_packet_type type;
} headers[] = {
    {0xf8, 0xb0, 7, SPE_PACKET_ADDRESS},     {0xf8, 0x98, 7, SPE_PACKET_COUNTER},
    {0xfc, 0x48, 3, SPE_PACKET_OPERATION},   {0xcf, 0x42, 0, SPE_PACKET_EVENTS},
    {0xcf, 0x43, 0, SPE_PACKET_DATA_SOURCE}, {0xfc, 0x64, 3, SPE_PACKET_CONTEXT},
    {0xff, 0x71, 0, SPE_PACKET_TIMESTAMP},
};

static struct spe_packet packet_of_header(uint8_t header)
{
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if ((header & headers[i].mask) == headers[i].value)
            return (struct spe_packet){.type = headers[i].type,
                                       .index = header & headers[i].index_mask,
                                       .header_size = 1,
                                       .payload_size = (size_t)1 << bits_of(header, 4, 5)};
    }
    return (struct spe_packet){.type = header == HEADER_END ? SPE_PACKET_END : SPE_PACKET_BAD,
                               .header_size = 1};
}

static struct spe_packet packet_of_extended_header(uint8_t first, uint8_t second, uint64_t position)
{
    if (second == HEADER_PADDING) {
        uint64_t next = align_up(position + 2, BIT((first & 3u) + 1));
        return (struct spe_packet){.type = SPE_PACKET_ALIGNMENT, .header_size = next - position};
    }
    struct spe_packet packet = packet_of_header(second);
    if (packet.type != SPE_PACKET_ADDRESS && packet.type != SPE_PACKET_COUNTER)
        return (struct spe_packet){.type = SPE_PACKET_BAD, .header_size = 1};
    packet.index += (first & 3u) * 8;
    packet.header_size = 2;
    return packet;
}

bool spe_packet_read(const uint8_t *bytes, size_t size, uint64_t position,
                     struct spe_packet *packet)
{
    if (!size)
        return false;
    if (bytes[0] == HEADER_PADDING) {
        size_t run = 1;
        while (run < size && bytes[run] == HEADER_PADDING)
            run++;
        *packet = (struct spe_packet){.type = SPE_PACKET_PADDING, .header_size = run};
        return true;
    }
    if ((bytes[0] & 0xfc) != HEADER_EXTENDED)
        *packet = packet_of_header(bytes[0]);
    else if (size >= 2)
        *packet = packet_of_extended_header(bytes[0], bytes[1], position);
    else
        return false;
    if (packet->header_size + packet->payload_size > size)
        return false;
    for (size_t i = 0; i < packet->payload_size; i++)
        packet->payload |= (uint64_t)bytes[packet->header_size + i] << 8 * i;
    return true;
}
