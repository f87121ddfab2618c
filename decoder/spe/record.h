/*
 * Groups SPE packets into records. A core writes nearly all its records in one of a few byte
 * layouts, so the decoder remembers where the headers of recent ones lay: a record that has the
 * same bytes in those places needs no parsing.
 */
#pragma once

#include "base/cursor.h"
#include "decoder/spe/packet.h"

enum spe_field {
    SPE_PC, /* the addresses, in the order of their packets' indexes */
    SPE_TARGET,
    SPE_VIRTUAL,
    SPE_PHYSICAL,
    SPE_PREVIOUS_TARGET,
    SPE_LATENCY,
    SPE_OPERATION,
    SPE_EVENTS,
    SPE_DATA_SOURCE,
    SPE_CONTEXT,
    SPE_TIMESTAMP,
    SPE_FIELD_COUNT,
};

enum {
    SPE_PATTERN_SIZE = 128,
    SPE_LAYOUT_COUNT = 8,
    SPE_LONGEST_RECORD = 4096, /* twice what the architecture allows */
    /* This many bytes past the end of the input must be readable; their values do not matter. */
    SPE_SLACK = SPE_PATTERN_SIZE,
};

struct spe_layout {
    _Alignas(16) uint8_t pattern[SPE_PATTERN_SIZE];
    uint8_t is_header[SPE_PATTERN_SIZE];
    uint64_t masks[SPE_FIELD_COUNT]; /* of each payload's bits; 0 if the packet is absent */
    uint16_t offsets[SPE_FIELD_COUNT];
    size_t length;
    enum spe_class class;
};

/* Valid until the next step. It has at least a PC and an operation. */
struct spe_record {
    const uint8_t *bytes;
    const struct spe_layout *layout;
};

/* All zeros is a decoder with no input. */
struct spe_decoder {
    const uint8_t *at, *end;
    uint64_t end_position; /* of `end`, in the stream */
    bool in_damage;        /* no whole record since the last SPE_DAMAGE */
    unsigned layouts_learnt, wrong_guesses;
    /* Loads and stores come mixed, so two telling bytes of a record pick the layout to try. */
    uint8_t probes[2];
    uint8_t guesses[256];
    struct spe_layout layouts[SPE_LAYOUT_COUNT];
    struct spe_layout parsed;
};

enum spe_step {
    SPE_RECORD,
    SPE_DAMAGE, /* once for each stretch of bytes that holds no whole record */
    SPE_END,    /* of the input; what is left from `at` on begins a record */
};

/* Gives the decoder bytes that lie at `position` in the stream. */
void spe_decoder_feed(struct spe_decoder *decoder, const uint8_t *bytes, size_t size,
                      uint64_t position);
/* Takes the next record packet by packet. spe_next gives the same answers, faster. */
enum spe_step spe_parse_next(struct spe_decoder *decoder, struct spe_record *record);
/* spe_next, for a record that is not laid out as guessed. */
enum spe_step spe_next_changed(struct spe_decoder *decoder, struct spe_record *record);

static inline uint64_t spe_position(const struct spe_decoder *decoder)
{
    return decoder->end_position - (uint64_t)(decoder->end - decoder->at);
}

static inline bool spe_has(struct spe_record record, enum spe_field field)
{
    return record.layout->masks[field];
}

/* A packet's payload, or 0 if the record has none. */
static inline uint64_t spe_get(struct spe_record record, enum spe_field field)
{
    return load_u64(record.bytes + record.layout->offsets[field]) & record.layout->masks[field];
}

static inline bool spe_half_differs(const struct spe_layout *layout, const uint8_t *bytes,
                                    size_t from)
{
    typedef uint64_t lanes __attribute__((vector_size(16)));
    lanes difference = {0, 0};
#pragma GCC unroll 4
    for (size_t i = 0; i < SPE_PATTERN_SIZE / 2; i += sizeof(lanes)) {
        lanes found, pattern, is_header;
        memcpy(&found, bytes + from + i, sizeof found);
        memcpy(&pattern, layout->pattern + from + i, sizeof pattern);
        memcpy(&is_header, layout->is_header + from + i, sizeof is_header);
        difference |= (found ^ pattern) & is_header;
    }
    return difference[0] | difference[1];
}

static inline bool spe_take_as(struct spe_decoder *decoder, const struct spe_layout *layout,
                               struct spe_record *record)
{
    const uint8_t *at = decoder->at;
    /* An unused layout has length 0, which wraps and fails here too. */
    if (layout->length - 1 >= (size_t)(decoder->end - at) || spe_half_differs(layout, at, 0) ||
        (layout->length > SPE_PATTERN_SIZE / 2 &&
         spe_half_differs(layout, at, SPE_PATTERN_SIZE / 2)))
        return false;
    *record = (struct spe_record){at, layout};
    decoder->at = at + layout->length;
    decoder->in_damage = false;
    return true;
}

static inline uint8_t *spe_guess_for(struct spe_decoder *decoder, const uint8_t *record)
{
    return &decoder
                ->guesses[(uint8_t)(record[decoder->probes[0]] * 5 + record[decoder->probes[1]])];
}

static inline bool spe_take_as_guessed(struct spe_decoder *decoder, struct spe_record *record)
{
    return decoder->at != decoder->end &&
           spe_take_as(decoder, &decoder->layouts[*spe_guess_for(decoder, decoder->at)], record);
}

static inline enum spe_step spe_next(struct spe_decoder *decoder, struct spe_record *record)
{
    if (LIKELY(spe_take_as_guessed(decoder, record)))
        return SPE_RECORD;
    return spe_next_changed(decoder, record);
}
