/* One trace unit's bytes as events, or as text. All use of OpenCSD is behind this header. */
#pragma once

#include "base/buffer.h"
#include "decoder/etm/unit.h"

enum etm_event_kind {
    ETM_RANGE,      /* instructions from `start` up to `end` */
    ETM_NO_CODE,    /* the flow reached `start`, whose code is not to be had */
    ETM_NO_PATH,    /* instructions ran from `start` on, by a way that was not traced */
    ETM_EXCEPTION,  /* `start` is where it will return to, or 0 */
    ETM_BREAK,      /* tracing was off */
    ETM_OVERFLOW,   /* the unit dropped trace */
    ETM_BAD_PACKET, /* nothing follows until the next synchronisation */
    ETM_CONTEXT,
    ETM_TIMESTAMP,
    ETM_CYCLES,
};

enum etm_isa {
    ETM_A64,
    ETM_A32,
    ETM_T32,
};

enum etm_branch {
    ETM_NO_BRANCH,
    ETM_JUMP,
    ETM_CALL,
    ETM_RETURN,
    ETM_EXCEPTION_RETURN,
};

enum etm_cause {
    ETM_INTERRUPT,
    ETM_FAULT,
    ETM_SYSTEM_CALL,
};

struct etm_event {
    enum etm_event_kind kind;
    uint32_t cycles;   /* since the last event that had any */
    uint64_t position; /* of its packet, in bytes since the last restart */
    uint64_t start, end;
    union {
        struct {
            enum etm_isa isa;
            enum etm_branch branch; /* the last instruction */
            bool is_taken, is_conditional;
        } range;
        struct {
            uint32_t context_id, vmid; /* UNKNOWN_ID where not traced */
            int level;                 /* the exception level, or -1 */
        } context;
        enum etm_cause cause;
        uint64_t timestamp;
    };
};

/* The same address can mean other memory in each of these. */
enum etm_space {
    ETM_SPACE_EL1_SECURE = 1 << 0, /* this and the next include EL0 */
    ETM_SPACE_EL1 = 1 << 1,
    ETM_SPACE_EL2 = 1 << 2,
    ETM_SPACE_EL3 = 1 << 3,
    ETM_SPACE_EL2_SECURE = 1 << 4,
};

struct etm_client {
    void (*on_event)(void *context, const struct etm_event *event);
    /* Copies up to `size` bytes, and returns how many. `spaces`: where the core may be. */
    size_t (*read_code)(void *context, unsigned spaces, uint64_t address, uint8_t *bytes,
                        size_t size);
    void *context;
};

struct etm_decoder;

/* These two give NULL without memory, or for a unit that OpenCSD cannot decode. */
struct etm_decoder *etm_decoder_create(const struct etm_unit *unit, struct etm_client client);
/* Appends a line to `out` for each packet. */
struct etm_decoder *etm_lister_create(const struct etm_unit *unit, struct buffer *out);
void etm_decoder_destroy(struct etm_decoder *decoder);

/* Any bytes will do: damage is an event, and decoding goes on after it. */
void etm_decoder_feed(struct etm_decoder *decoder, const uint8_t *bytes, size_t size);
/* Gives what is still held back. The next bytes do not continue the last. */
void etm_decoder_restart(struct etm_decoder *decoder);
