#include "traces/etm_writer.h"

enum {
    PACKET_INFO = 0x01,
    PACKET_TIMESTAMP = 0x02,
    PACKET_TRACE_ON = 0x04,
    PACKET_EXCEPTION = 0x06,
    PACKET_CYCLES = 0x0e,
    PACKET_ADDRESS_WITH_CONTEXT = 0x85,
    PACKET_SHORT_ADDRESS = 0x95,
    PACKET_LONG_ADDRESS = 0x9d,
    EXCEPTION_CALL = 2,
    EXCEPTION_IRQ = 14,
    FRAME_SIZE = 16,
};

static void put(struct etm_writer *writer, uint64_t byte)
{
    buffer_u8(&writer->out, (uint8_t)byte);
}

static void put_bytes(struct etm_writer *writer, uint64_t value, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        put(writer, value >> (8 * i));
}

static void flush_atoms(struct etm_writer *writer)
{
    static const uint8_t headers[] = {0, 0xf6, 0xd8, 0xf8};
    if (writer->atom_count)
        put(writer, headers[writer->atom_count] | writer->atoms);
    writer->atoms = writer->atom_count = 0;
}

static void put_atom(struct etm_writer *writer, bool is_taken)
{
    writer->atoms |= (unsigned)is_taken << writer->atom_count;
    if (++writer->atom_count == 3)
        flush_atoms(writer);
}

static void start_packet(struct etm_writer *writer, uint8_t header)
{
    flush_atoms(writer);
    put(writer, header);
}

static void put_long_address(struct etm_writer *writer, uint8_t header, uint64_t address)
{
    start_packet(writer, header);
    put(writer, bits_of(address, 2, 8));
    put(writer, bits_of(address, 9, 15));
    put_bytes(writer, address >> 16, 6);
    writer->address = address;
}

static void put_address(struct etm_writer *writer, uint64_t address)
{
    uint64_t changed = address ^ writer->address;
    if (changed >> 17) {
        put_long_address(writer, PACKET_LONG_ADDRESS, address);
        return;
    }
    start_packet(writer, PACKET_SHORT_ADDRESS);
    put(writer, bits_of(address, 2, 8) | (changed >> 9 ? 0x80 : 0));
    if (changed >> 9)
        put(writer, bits_of(address, 9, 16));
    writer->address = address;
}

static void turn_on(struct etm_writer *writer, uint32_t tid, uint64_t ip)
{
    const unsigned non_secure_aarch64_el0 = 0x30;
    bool has_vmid = writer->config & ETM_CONFIG_VMID;
    bool has_context_id = writer->config & ETM_CONFIG_CONTEXT_ID;
    start_packet(writer, PACKET_TRACE_ON);
    put_long_address(writer, PACKET_ADDRESS_WITH_CONTEXT, ip);
    put(writer, non_secure_aarch64_el0 | (has_vmid ? 0x40 : 0) | (has_context_id ? 0x80 : 0));
    put_bytes(writer, tid, has_vmid ? 4 : 0);
    put_bytes(writer, tid, has_context_id ? 4 : 0);
    writer->is_on = true;
    writer->tid = tid;
}

static void put_exception(struct etm_writer *writer, unsigned type, uint64_t return_address)
{
    start_packet(writer, PACKET_EXCEPTION);
    put(writer, type << 1 | 1);
    put_address(writer, return_address);
    writer->is_on = false;
}

void etm_write_sync(struct etm_writer *writer)
{
    flush_atoms(writer);
    buffer_extend(&writer->out, 11);
    put(writer, 0x80);
    put(writer, PACKET_INFO);
    put(writer, 1); /* only the INFO section follows */
    put(writer, !!(writer->config & ETM_CONFIG_CYCLES));
    writer->is_on = false;
}

bool etm_write_instruction(struct etm_writer *writer, uint32_t tid, uint64_t ip, uint32_t opcode,
                           uint64_t next)
{
    if (!writer->is_on || tid != writer->tid)
        turn_on(writer, tid, ip);
    bool is_jump = (opcode & 0x7c000000) == 0x14000000;
    bool is_conditional =
        (opcode & 0xff000000) == 0x54000000 || (opcode & 0x7c000000) == 0x34000000;
    bool is_indirect = (opcode & 0xfe000000) == 0xd6000000;
    bool is_barrier = (opcode & 0xfffff0ff) == 0xd50330df;
    if ((opcode & 0xffe0001f) == 0xd4000001) {
        put_exception(writer, EXCEPTION_CALL, ip + 4);
        return true;
    }
    if (!is_jump && !is_conditional && !is_indirect && !is_barrier)
        return false;
    put_atom(writer, !is_conditional || next != ip + 4);
    if (is_indirect)
        put_address(writer, next);
    return true;
}

void etm_write_interrupt(struct etm_writer *writer, uint64_t next)
{
    if (writer->is_on)
        put_exception(writer, EXCEPTION_IRQ, next);
}

void etm_write_timestamp(struct etm_writer *writer, uint64_t ticks)
{
    if (!(writer->config & ETM_CONFIG_TIMESTAMPS))
        return;
    start_packet(writer, PACKET_TIMESTAMP);
    for (unsigned shift = 0; shift < 56; shift += 7)
        put(writer, ticks >> shift | 0x80);
    put(writer, ticks >> 56);
}

void etm_write_cycles(struct etm_writer *writer, uint32_t cycles)
{
    if (!(writer->config & ETM_CONFIG_CYCLES))
        return;
    start_packet(writer, PACKET_CYCLES);
    for (; cycles >> 7; cycles >>= 7)
        put(writer, cycles | 0x80);
    put(writer, cycles);
}

void etm_write_overflow(struct etm_writer *writer)
{
    start_packet(writer, 0x00);
    put(writer, 0x05);
    writer->is_on = false;
}

struct framer {
    struct buffer *out;
    uint8_t frame[FRAME_SIZE];
    unsigned at;
    uint8_t id;
};

static void frame_advance(struct framer *framer)
{
    if (++framer->at < FRAME_SIZE - 1)
        return;
    buffer_append(framer->out, framer->frame, FRAME_SIZE);
    framer->at = framer->frame[FRAME_SIZE - 1] = 0;
}

static void frame_data(struct framer *framer, uint8_t byte)
{
    bool is_even = framer->at % 2 == 0;
    framer->frame[framer->at] = is_even ? byte & 0xfe : byte;
    if (is_even)
        framer->frame[FRAME_SIZE - 1] |= (uint8_t)((byte & 1) << (framer->at / 2));
    frame_advance(framer);
}

/* An id needs an even place: at an odd one it swaps with the byte before, and holds after it. */
static void frame_id(struct framer *framer, uint8_t id)
{
    uint8_t *frame = framer->frame, flag = (uint8_t)(1 << (framer->at / 2));
    unsigned even = framer->at & ~1u;
    if (even != framer->at) {
        frame[framer->at] = frame[even] | !!(frame[FRAME_SIZE - 1] & flag);
        frame[FRAME_SIZE - 1] |= flag;
    }
    frame[even] = (uint8_t)(id << 1 | 1);
    framer->id = id;
    frame_advance(framer);
}

void etm_write_frames(struct buffer *out, const struct etm_stream *streams, size_t count,
                      size_t turn)
{
    struct framer framer = {.out = out};
    bool has_more = true;
    for (size_t start = 0; has_more; start += turn) {
        has_more = false;
        for (const struct etm_stream *stream = streams; stream < streams + count; stream++) {
            if (start >= stream->size)
                continue;
            has_more = true;
            if (stream->trace_id != framer.id)
                frame_id(&framer, stream->trace_id);
            for (size_t i = start; i < min_u64(start + turn, stream->size); i++)
                frame_data(&framer, ((const uint8_t *)stream->bytes)[i]);
        }
    }
    if (framer.at)
        frame_id(&framer, 0);
    while (framer.at)
        frame_data(&framer, 0);
}
