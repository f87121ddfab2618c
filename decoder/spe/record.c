#include "decoder/spe/record.h"

void spe_decoder_feed(struct spe_decoder *decoder, const uint8_t *bytes, size_t size,
                      uint64_t position)
{
    decoder->at = bytes;
    decoder->end = bytes + size;
    decoder->end_position = position + size;
}

/* SPE_FIELD_COUNT for a packet that no sample needs. */
static enum spe_field field_of(const struct spe_packet *packet)
{
    switch (packet->type) {
    case SPE_PACKET_ADDRESS:
        return packet->index <= SPE_ADDRESS_PREVIOUS_TARGET ? SPE_PC + packet->index
                                                            : SPE_FIELD_COUNT;
    case SPE_PACKET_COUNTER:
        return packet->index == SPE_COUNTER_TOTAL ? SPE_LATENCY : SPE_FIELD_COUNT;
    case SPE_PACKET_OPERATION:
        return SPE_OPERATION;
    case SPE_PACKET_EVENTS:
        return SPE_EVENTS;
    case SPE_PACKET_DATA_SOURCE:
        return SPE_DATA_SOURCE;
    case SPE_PACKET_CONTEXT:
        return SPE_CONTEXT;
    case SPE_PACKET_TIMESTAMP:
        return SPE_TIMESTAMP;
    default:
        return SPE_FIELD_COUNT;
    }
}

/* False if the record already has this packet: it was cut off, and another has begun. */
static bool add_packet(struct spe_layout *layout, const struct spe_packet *packet)
{
    enum spe_field field = field_of(packet);
    if (field != SPE_FIELD_COUNT) {
        /* There may be a context for each exception level. */
        if (layout->masks[field] && field != SPE_CONTEXT)
            return false;
        layout->masks[field] = UINT64_MAX >> (64 - 8 * packet->payload_size);
        layout->offsets[field] = (uint16_t)(layout->length + packet->header_size);
        if (field == SPE_OPERATION)
            layout->class = (enum spe_class)packet->index;
    }
    layout->length += packet->header_size + packet->payload_size;
    return true;
}

static bool read_packet(const struct spe_decoder *decoder, size_t offset, struct spe_packet *packet)
{
    return spe_packet_read(decoder->at + offset, (size_t)(decoder->end - decoder->at) - offset,
                           spe_position(decoder) + offset, packet);
}

/* Describes the bytes from `at` on in `parsed`; for damage, only its length is of use. */
static enum spe_step parse_record(struct spe_decoder *decoder)
{
    struct spe_layout *layout = &decoder->parsed;
    memset(layout->masks, 0, sizeof layout->masks);
    memset(layout->offsets, 0, sizeof layout->offsets);
    layout->length = 0;
    for (struct spe_packet packet; read_packet(decoder, layout->length, &packet);) {
        bool is_filler = packet.type == SPE_PACKET_PADDING || packet.type == SPE_PACKET_ALIGNMENT;
        if (is_filler && !layout->length) {
            decoder->at += packet.header_size;
            continue;
        }
        if (!add_packet(layout, &packet) || packet.type == SPE_PACKET_BAD ||
            layout->length > SPE_LONGEST_RECORD)
            return SPE_DAMAGE;
        if (packet.type == SPE_PACKET_END || packet.type == SPE_PACKET_TIMESTAMP)
            return layout->masks[SPE_PC] && layout->masks[SPE_OPERATION] ? SPE_RECORD : SPE_DAMAGE;
    }
    return SPE_END;
}

enum spe_step spe_parse_next(struct spe_decoder *decoder, struct spe_record *record)
{
    for (;;) {
        enum spe_step step = parse_record(decoder);
        if (step == SPE_END)
            return step;
        *record = (struct spe_record){decoder->at, &decoder->parsed};
        decoder->at += decoder->parsed.length;
        bool is_same_damage = step == SPE_DAMAGE && decoder->in_damage;
        decoder->in_damage = step == SPE_DAMAGE;
        if (!is_same_damage)
            return step;
    }
}

/* Remembers the record just parsed, with the padding between `start` and it. */
static void learn_layout(struct spe_decoder *decoder, const uint8_t *start)
{
    struct spe_layout layout = decoder->parsed;
    size_t length = (size_t)(decoder->at - start);
    if (length > SPE_PATTERN_SIZE)
        return;
    for (size_t field = 0; field < SPE_FIELD_COUNT; field++)
        layout.offsets[field] = (uint16_t)(layout.offsets[field] + length - layout.length);
    layout.length = length;
    memcpy(layout.pattern, start, length);

    struct spe_packet packet;
    for (size_t at = 0; at < length; at += packet.header_size + packet.payload_size) {
        /* The size of an alignment packet depends on where it lies. */
        if (!spe_packet_read(start + at, length - at, 0, &packet) ||
            packet.type == SPE_PACKET_ALIGNMENT || packet.type == SPE_PACKET_BAD)
            return;
        memset(layout.is_header + at, 0xff, packet.header_size);
    }
    decoder->layouts[decoder->layouts_learnt++ % SPE_LAYOUT_COUNT] = layout;
}

/* Now and then, also probes the first header in which the right layout differs from the guess. */
static void correct_guess(struct spe_decoder *decoder, const uint8_t *record, uint8_t right)
{
    enum {
        PATIENCE = 16,
    };
    uint8_t *guess = spe_guess_for(decoder, record), at = 0;
    const struct spe_layout *wrong = &decoder->layouts[*guess];
    *guess = right;
    if (++decoder->wrong_guesses % PATIENCE)
        return;
    while (at < wrong->length && !((record[at] ^ wrong->pattern[at]) & wrong->is_header[at]))
        at++;
    if (at < wrong->length && at != decoder->probes[0] && at != decoder->probes[1]) {
        decoder->probes[1] = decoder->probes[0];
        decoder->probes[0] = at;
    }
}

enum spe_step spe_next_changed(struct spe_decoder *decoder, struct spe_record *record)
{
    for (unsigned i = 0; i < SPE_LAYOUT_COUNT; i++) {
        if (spe_take_as(decoder, &decoder->layouts[i], record)) {
            correct_guess(decoder, record->bytes, (uint8_t)i);
            return SPE_RECORD;
        }
    }
    const uint8_t *start = decoder->at;
    bool follows_damage = decoder->in_damage;
    enum spe_step step = spe_parse_next(decoder, record);
    if (step == SPE_RECORD && !follows_damage)
        learn_layout(decoder, start);
    return step;
}
