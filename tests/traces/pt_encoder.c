#include "traces/pt_encoder.h"

enum {
    TIP = 0x0d,
    TIP_PGE = 0x11,
    TIP_PGD = 0x01,
    FUP = 0x1d,
    MODE = 0x99,
    MODE_TSX = 0x20,
    SHORT_TNT_BITS = 6,
    LONG_TNT_BITS = 47,
    TSC_PER_MTC = PT_TSC_PER_CRYSTAL << PT_MTC_SHIFT,
};

#define KERNEL_IP UINT64_C(0xffffffff81000000)

/* Little-endian. */
static void put(struct pt_writer *writer, uint64_t value, unsigned size)
{
    uint8_t *bytes = buffer_extend(&writer->bytes, size);
    for (unsigned i = 0; bytes && i < size; i++)
        bytes[i] = (uint8_t)(value >> (8 * i));
}

static void put_extended(struct pt_writer *writer, uint8_t opcode, uint64_t payload, unsigned size)
{
    put(writer, 0x02u | (unsigned)opcode << 8, 2);
    put(writer, payload, size);
}

static void put_cycles(struct pt_writer *writer, uint64_t tsc)
{
    if (!(writer->config & PT_CYC) || tsc <= writer->last_cyc)
        return;
    uint64_t cycles = tsc - writer->last_cyc;
    writer->last_cyc = tsc;
    put(writer, (cycles & 31) << 3 | (cycles > 31) << 2 | 3, 1);
    for (cycles >>= 5; cycles; cycles >>= 7)
        put(writer, (cycles & 127) << 1 | (cycles > 127), 1);
}

static void put_ip(struct pt_writer *writer, uint8_t opcode, uint64_t ip)
{
    uint64_t changed = ip ^ writer->last_ip;
    unsigned form = changed >> 32 ? 3 : changed >> 16 ? 2 : 1;
    put(writer, opcode | form << 5, 1);
    put(writer, ip, 2 * form);
    writer->last_ip = ip;
}

void pt_write_flush(struct pt_writer *writer)
{
    if (writer->bit_count > SHORT_TNT_BITS)
        put_extended(writer, 0xa3, BIT(writer->bit_count) | writer->bits, 6);
    else if (writer->bit_count)
        put(writer, (BIT(writer->bit_count) | writer->bits) << 1, 1);
    for (unsigned i = 0; i < writer->deferred_count; i++)
        put_ip(writer, TIP, writer->deferred[i]);
    writer->bits = writer->bit_count = writer->deferred_count = 0;
}

static void start_packet(struct pt_writer *writer)
{
    pt_write_flush(writer);
    put_cycles(writer, writer->tsc);
}

static void put_mode(struct pt_writer *writer, bool interrupts)
{
    put(writer, MODE | (1u | ((writer->config & PT_EVENTS) && interrupts) << 2) << 8, 2);
}

static void put_timestamp(struct pt_writer *writer)
{
    writer->last_mtc = writer->tsc / TSC_PER_MTC;
    writer->last_cyc = writer->tsc;
    if (!(writer->config & PT_TSC))
        return;
    put(writer, writer->tsc << 8 | 0x19, 8);
    if (writer->config & PT_MTC)
        put_extended(writer, 0x73,
                     (writer->tsc / PT_TSC_PER_CRYSTAL & 0xffff) | writer->tsc % PT_TSC_PER_CRYSTAL
                                                                       << 24,
                     5);
}

static bool traces_flow(const struct pt_writer *writer)
{
    return writer->is_enabled && (writer->config & PT_BRANCH);
}

static void put_psb(struct pt_writer *writer, uint64_t ip)
{
    pt_write_flush(writer);
    writer->next_psb = writer->bytes.size + writer->psb_period;
    writer->last_ip = writer->return_count = 0;
    for (unsigned i = 0; i < 8; i++)
        put(writer, 0x8202, 2);
    put_timestamp(writer);
    put_extended(writer, 0x03, PT_CORE_RATIO, 2);
    if (traces_flow(writer) || writer->traces_kernel) {
        put(writer, MODE | (MODE_TSX | writer->in_transaction) << 8, 2);
        put_mode(writer, true);
        put_ip(writer, FUP, writer->is_enabled ? ip : KERNEL_IP);
    }
    put_extended(writer, 0x23, 0, 0);
}

bool pt_write_arrival(struct pt_writer *writer, uint64_t ip)
{
    if (writer->bytes.size >= writer->next_psb)
        put_psb(writer, ip);
    else if (!writer->is_enabled)
        put_timestamp(writer);
    while ((writer->config & PT_MTC) && writer->last_mtc < writer->tsc / TSC_PER_MTC) {
        pt_write_flush(writer);
        put_cycles(writer, ++writer->last_mtc * TSC_PER_MTC);
        put(writer, 0x59 | writer->last_mtc << 8, 2);
    }
    if (writer->is_enabled)
        return false;
    writer->is_enabled = true;
    if (writer->traces_kernel) {
        put_ip(writer, TIP, ip);
    } else if (traces_flow(writer)) {
        put_mode(writer, true);
        put_ip(writer, TIP_PGE, ip);
    }
    return true;
}

void pt_write_conditional(struct pt_writer *writer, bool taken)
{
    if (!traces_flow(writer))
        return;
    if (!writer->bit_count)
        put_cycles(writer, writer->tsc);
    writer->bits = writer->bits << 1 | taken;
    if (++writer->bit_count == (writer->has_long_tnts ? LONG_TNT_BITS : SHORT_TNT_BITS))
        pt_write_flush(writer);
}

void pt_write_call(struct pt_writer *writer, uint64_t return_address)
{
    writer->returns[++writer->return_top % COUNT_OF(writer->returns)] = return_address;
    writer->return_count += writer->return_count < COUNT_OF(writer->returns);
}

static void put_target(struct pt_writer *writer, uint64_t to)
{
    if (!traces_flow(writer))
        return;
    start_packet(writer);
    put_ip(writer, TIP, to);
}

void pt_write_indirect(struct pt_writer *writer, uint64_t to)
{
    if (writer->defers_tips && writer->bit_count &&
        writer->deferred_count < COUNT_OF(writer->deferred))
        writer->deferred[writer->deferred_count++] = to;
    else
        put_target(writer, to);
}

void pt_write_return(struct pt_writer *writer, uint64_t to)
{
    uint64_t expected = 0;
    if (writer->return_count) {
        writer->return_count--;
        expected = writer->returns[writer->return_top-- % COUNT_OF(writer->returns)];
    }
    if (to == expected && !(writer->config & PT_NO_RETURN_COMPRESSION))
        pt_write_conditional(writer, true);
    else
        put_target(writer, to); /* never deferred, or the next bit would pass for this return's */
}

static void enter_kernel(struct pt_writer *writer)
{
    if (!writer->traces_kernel) {
        put(writer, TIP_PGD, 1);
        return;
    }
    put_ip(writer, TIP, KERNEL_IP);
    put(writer, 0xda, 1);
    put_ip(writer, TIP, KERNEL_IP + 0x100);
}

void pt_write_syscall(struct pt_writer *writer)
{
    start_packet(writer);
    if (traces_flow(writer))
        enter_kernel(writer);
    writer->is_enabled = false;
}

void pt_write_interrupt(struct pt_writer *writer, uint64_t ip)
{
    start_packet(writer);
    if (traces_flow(writer)) {
        if (writer->config & PT_EVENTS) {
            put_extended(writer, 0x53, 0, 1); /* the address of a page fault */
            put(writer, ip & ~UINT64_C(0xfff), 8);
            put_extended(writer, 0x13, 1 | 14 << 8, 2);
        }
        put_ip(writer, FUP, ip);
        enter_kernel(writer);
    }
    writer->is_enabled = false;
}

void pt_write_overflow(struct pt_writer *writer, uint64_t resume_ip)
{
    pt_write_flush(writer);
    put_extended(writer, 0xf3, 0, 0);
    writer->last_ip = writer->return_count = 0;
    put_timestamp(writer);
    if (traces_flow(writer))
        put_ip(writer, FUP, resume_ip);
}

void pt_write_ptwrite(struct pt_writer *writer, uint64_t ip, uint64_t payload)
{
    if (!(writer->config & PT_PTW))
        return;
    bool has_fup = writer->config & PT_FUP_ON_PTW;
    start_packet(writer);
    put_extended(writer, has_fup ? 0xb2 : 0x32, payload, 8);
    if (has_fup)
        put_ip(writer, FUP, ip);
}

static void put_transaction(struct pt_writer *writer, uint64_t ip, unsigned state)
{
    writer->in_transaction = state & 1;
    if (!traces_flow(writer))
        return;
    start_packet(writer);
    put(writer, MODE | (MODE_TSX | state) << 8, 2);
    put_ip(writer, FUP, ip);
}

void pt_write_transaction(struct pt_writer *writer, uint64_t ip, bool begins)
{
    put_transaction(writer, ip, begins);
}

void pt_write_abort(struct pt_writer *writer, uint64_t ip, uint64_t handler)
{
    put_transaction(writer, ip, 2);
    pt_write_indirect(writer, handler);
}

static void put_block(struct pt_writer *writer, uint8_t type, const uint64_t *items, unsigned count)
{
    put_extended(writer, 0x63, type, 1);
    for (unsigned id = 0; id < count; id++) {
        put(writer, id << 3 | 4, 1);
        put(writer, items[id], 8);
    }
}

void pt_write_pebs(struct pt_writer *writer, const struct pt_pebs_record *record)
{
    const uint64_t basic[] = {record->ip, BIT(record->counter), writer->tsc};
    const uint64_t memory[] = {record->address, record->source, record->latency};
    start_packet(writer);
    put_block(writer, 4, basic, COUNT_OF(basic));
    put_block(writer, 5, memory, COUNT_OF(memory));
    if (record->registers) {
        static const uint8_t order[] = {9, 8,  0,  2,  3,  1,  7,  6,  4,
                                        5, 10, 11, 12, 13, 14, 15, 16, 17};
        uint64_t registers[COUNT_OF(order)];
        for (size_t i = 0; i < COUNT_OF(order); i++)
            registers[i] = record->registers[order[i]];
        put_block(writer, 1, registers, COUNT_OF(registers));
    }
    put_extended(writer, traces_flow(writer) ? 0xb3 : 0x33, 0, 0);
    if (traces_flow(writer))
        put_ip(writer, FUP, record->next_ip);
}

void pt_write_asides(struct pt_writer *writer, uint64_t ip)
{
    if (writer->config & PT_POWER) {
        start_packet(writer);
        put_extended(writer, 0xc2, 0x20 | BIT(32), 8);
        put_extended(writer, 0x22, 0x2100, 2);
        put_extended(writer, 0xe2, 0, 0);
        put_ip(writer, FUP, ip);
        put_extended(writer, 0xa2, 0x122, 5);
    }
    for (unsigned flag = 0; flag < 2 && (writer->config & PT_EVENTS); flag++) {
        start_packet(writer);
        put_mode(writer, flag);
        put_ip(writer, FUP, ip);
    }
}
