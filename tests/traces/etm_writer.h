/* Encodes an AArch64 program's user-mode execution as ETMv4 trace, which is also valid ETE. */
#pragma once

#include "base/buffer.h"

/* The trace unit that these packets are right for. */
#define ETM_WRITER_IDR0 0x28000ea1u
#define ETM_WRITER_IDR1 0x4100f423u
#define ETM_WRITER_IDR2 0x20001088u
#define ETM_WRITER_ETE_IDR1 0x4100fff0u
#define ETM_WRITER_ETE_DEVARCH 0x47705a13u

/* Bits of TRCCONFIGR. */
enum {
    ETM_CONFIG_CYCLES = 1 << 4,
    ETM_CONFIG_CONTEXT_ID = 1 << 6,
    ETM_CONFIG_VMID = 1 << 7 | 1 << 15,
    ETM_CONFIG_TIMESTAMPS = 1 << 11,
};

/* Zeroed, but for `config`, at the start. The caller takes the bytes from `out`, and frees it. */
struct etm_writer {
    uint32_t config;
    struct buffer out;
    bool is_on;
    uint32_t tid;
    uint64_t address; /* the last one written */
    unsigned atoms, atom_count;
};

/* Where a decoder can start: begin every AUX fragment with it. */
void etm_write_sync(struct etm_writer *writer);
/* `tid` runs `opcode` at `ip`, and then what is at `next`. True if a packet stands for it. */
bool etm_write_instruction(struct etm_writer *writer, uint32_t tid, uint64_t ip, uint32_t opcode,
                           uint64_t next);
/* An interrupt before the instruction at `next`; end every fragment with it. */
void etm_write_interrupt(struct etm_writer *writer, uint64_t next);
/* These two speak of the last packet, and do nothing unless `config` asks for them. */
void etm_write_timestamp(struct etm_writer *writer, uint64_t ticks);
void etm_write_cycles(struct etm_writer *writer, uint32_t cycles);
void etm_write_overflow(struct etm_writer *writer);

struct etm_stream {
    uint8_t trace_id;
    const void *bytes;
    size_t size;
};

/* Appends the streams as formatter frames, taking `turn` bytes of each in turn. */
void etm_write_frames(struct buffer *out, const struct etm_stream *streams, size_t count,
                      size_t turn);
