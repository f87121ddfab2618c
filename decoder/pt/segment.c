#include "decoder/pt/segment.h"

#include <string.h>

#include "decoder/pt/order.h"

enum {
    LONGEST_PACKET = 16,
    LONG_TNT_OPCODE = 0xa302,
    SHORTEST_STRETCH = 8, /* in bytes: less does not pay for starting libipt again */
};

struct scan {
    struct ipt_segment *segment;
    struct ipt_clock clock;
    bool has_event_trace;
    bool in_header, paused;
    bool interrupts, knows_interrupts; /* the interrupt flag */
    size_t mode_at;                    /* a MODE.Exec that waits for its TIP or FUP, or 0 */
    bool event_is_open;  /* the last note is of a CFE that may share the FUP of an interrupt */
    bool flag_changed;   /* by that packet */
    uint32_t first_item; /* of the note being gathered */
    uint8_t block;
    struct ipt_order order;
    uint8_t mode[2]; /* as for a stretch */
};

void ipt_header_read(const uint8_t *bytes, size_t size, uint64_t reference,
                     struct ipt_header *header)
{
    struct ipt_packet_context context = {0};
    struct ipt_clock clock = {.reference = reference};
    struct ipt_packet packet;
    *header = (struct ipt_header){0};
    for (size_t at = IPT_PSB_SIZE;
         at < size && ipt_packet_read(&context, bytes + at, size - at, &packet);
         at += packet.size) {
        if (packet.type == IPT_PSBEND || packet.type == IPT_PSB || packet.type == IPT_OVF)
            return;
        if (packet.type == IPT_FUP && packet.detail) {
            header->has_ip = true;
            header->ip = ipt_packet_ip(&packet, 0);
        } else if (packet.type == IPT_TSC) {
            ipt_clock_update(&clock, &packet);
            header->tsc = clock.tsc;
        } else if (packet.type == IPT_MODE_EXEC) {
            header->has_mode = true;
            header->mode = (uint8_t)packet.payload;
        } else if (packet.type == IPT_MODE_TSX) {
            header->in_transaction = packet.payload & 1;
        }
    }
}

static inline bool add_mark(struct scan *scan, size_t offset, bool is_exact)
{
    struct ipt_segment *segment = scan->segment;
    struct ipt_time_mark mark = {(uint32_t)offset, is_exact, scan->paused, scan->clock.tsc,
                                 scan->clock.cycles};
    scan->paused = false;
    size_t at = segment->marks.count;
    for (; is_exact && at && !segment->marks.items[at - 1].is_exact; at--)
        segment->marks.items[at - 1].tsc = min_u64(segment->marks.items[at - 1].tsc, mark.tsc);
    return VEC_PUSH(&segment->marks, mark);
}

/* Time can seem to step back by a little, where the TSC and the crystal clock slip. */
static void make_marks_ascend(struct ipt_segment *segment)
{
    uint64_t tsc = 0;
    VEC_EACH (mark, &segment->marks)
        tsc = mark->tsc = max_u64(tsc, mark->tsc);
}

static bool add_note(struct scan *scan, struct ipt_note note)
{
    if (note.type == IPT_NOTE_PEBS || note.type == IPT_NOTE_EVENT) {
        note.first_item = scan->first_item;
        scan->first_item = (uint32_t)scan->segment->items.count;
        note.item_count = scan->first_item - note.first_item;
    }
    return VEC_PUSH(&scan->segment->notes, note);
}

static void write_exstop(uint8_t *bytes, size_t size, bool has_fup)
{
    memset(bytes, 0, size);
    bytes[0] = 0x02;
    bytes[1] = has_fup ? 0xe2 : 0x62;
}

/* With Event Trace, CLI, STI and POPF give a MODE.Exec that owns a FUP. */
static bool settle_mode(struct scan *scan, const struct ipt_packet *packet)
{
    struct ipt_note note = {.offset = (uint32_t)scan->mode_at,
                            .type = IPT_NOTE_INTERRUPT_FLAG,
                            .has_ip = true,
                            .at_branch = packet->type != IPT_FUP,
                            .code = scan->interrupts};
    if (note.at_branch)
        memcpy(scan->mode, scan->segment->bytes + scan->mode_at, sizeof scan->mode);
    else
        write_exstop(scan->segment->bytes + scan->mode_at, 2, true);
    scan->mode_at = 0;
    return (note.at_branch && !scan->flag_changed) || add_note(scan, note);
}

static bool take_out(struct scan *scan, size_t at, const struct ipt_packet *packet)
{
    uint8_t *bytes = scan->segment->bytes + at;
    struct ipt_note note = {.offset = (uint32_t)at, .has_ip = packet->has_fup};
    if (packet->type == IPT_BEP || packet->type == IPT_CFE) {
        note.type = packet->type == IPT_BEP ? IPT_NOTE_PEBS : IPT_NOTE_EVENT;
        note.code = (uint8_t)packet->detail;
        note.vector = (uint8_t)packet->payload;
        write_exstop(bytes, packet->size, packet->has_fup);
        scan->event_is_open = packet->type == IPT_CFE && !packet->has_fup;
        return add_note(scan, note);
    }
    memset(bytes, 0, packet->size);
    if (packet->type == IPT_BBP) {
        scan->block = (uint8_t)packet->payload;
        return true;
    }
    struct ipt_item item = {packet->type == IPT_BIP ? scan->block : 0, (uint8_t)packet->detail,
                            packet->payload};
    return VEC_PUSH(&scan->segment->items, item);
}

/* libipt 2.0 would keep an MWAIT for the next FUP, even if that belongs to something else. */
static bool take_out_sleep(struct scan *scan, size_t at, const struct ipt_packet *packet)
{
    memset(scan->segment->bytes + at, 0, packet->size);
    return add_note(
        scan, (struct ipt_note){.offset = (uint32_t)at,
                                .type = packet->type == IPT_MWAIT ? IPT_NOTE_MWAIT : IPT_NOTE_PWRE,
                                .payload = packet->payload});
}

static void settle_event(struct scan *scan, const struct ipt_packet *packet)
{
    struct ipt_note *note = &scan->segment->notes.items[scan->segment->notes.count - 1];
    scan->event_is_open = false;
    if (packet->type == IPT_FUP) {
        memset(scan->segment->bytes + note->offset, 0, 2);
        note->has_ip = note->at_branch = true;
    }
}

static bool scan_packet(struct scan *scan, size_t at, const struct ipt_packet *packet)
{
    ipt_order_add(&scan->order, packet, scan->in_header, scan->mode_at);
    /* The clock has had it, and libipt would refuse it without the TSC before a stretch. */
    if (packet->type == IPT_TMA)
        memset(scan->segment->bytes + at, 0, packet->size);
    if (scan->event_is_open && (packet->type < IPT_TSC || packet->type > IPT_CBR))
        settle_event(scan, packet);
    switch (packet->type) {
    case IPT_TSC:
    case IPT_TMA:
    case IPT_MTC:
    case IPT_CYC:
    case IPT_CBR: {
        enum ipt_tick tick = ipt_clock_update(&scan->clock, packet);
        return tick == IPT_NO_TICK ||
               add_mark(scan, scan->in_header ? 0 : at, tick == IPT_EXACT_TICK);
    }
    case IPT_OVF:
        scan->mode_at = 0;
        scan->paused = true;
        scan->in_header = false;
        scan->first_item = (uint32_t)scan->segment->items.count;
        return add_note(scan, (struct ipt_note){.offset = (uint32_t)at, .type = IPT_NOTE_OVERFLOW});
    case IPT_PSBEND:
        scan->in_header = false;
        return true;
    case IPT_MODE_EXEC:
        scan->flag_changed =
            scan->knows_interrupts && scan->interrupts != !!(packet->payload & IPT_MODE_INTERRUPTS);
        scan->knows_interrupts = true;
        scan->interrupts = packet->payload & IPT_MODE_INTERRUPTS;
        scan->mode_at = scan->has_event_trace && !scan->in_header ? at : 0;
        if (!scan->mode_at)
            memcpy(scan->mode, scan->segment->bytes + at, sizeof scan->mode);
        return true;
    case IPT_TIP_PGD:
    case IPT_TIP_PGE:
        scan->paused = true;
        return !scan->mode_at || settle_mode(scan, packet);
    case IPT_TIP:
    case IPT_FUP:
        return !scan->mode_at || settle_mode(scan, packet);
    case IPT_EXSTOP:
        return add_note(scan, (struct ipt_note){.offset = (uint32_t)at, .has_ip = packet->has_fup});
    case IPT_MWAIT:
    case IPT_PWRE:
        return take_out_sleep(scan, at, packet);
    case IPT_TRIG:
        write_exstop(scan->segment->bytes + at, packet->size, packet->has_fup);
        return true;
    case IPT_BBP:
    case IPT_BIP:
    case IPT_BEP:
    case IPT_CFE:
    case IPT_EVD:
        return take_out(scan, at, packet);
    default:
        return true;
    }
}

/* A bit for each byte that, at the start of a packet, would be neither a short TNT nor a PAD. */
static inline uint64_t find_long_packets(const uint8_t *bytes, size_t words)
{
    const uint64_t ones = UINT64_MAX / 0xff, lows = 0x7f * ones;
    uint64_t found = 0;
    for (size_t i = 0; i < words; i++) {
        uint64_t word = load_u64(bytes + 8 * i), flipped = word ^ IPT_EXTENDED * ones;
        uint64_t is_extended = ~(((flipped & lows) + lows) | flipped) >> 7;
        found |= ((word | is_extended) & ones) * UINT64_C(0x0102040810204080) >> 56 << 8 * i;
    }
    return found;
}

static inline bool scan_clock_packet(struct scan *scan, size_t at, unsigned size)
{
    const uint8_t *bytes = scan->segment->bytes + at;
    if (bytes[0] == IPT_MTC_OPCODE)
        return ipt_clock_count_crystal(&scan->clock, bytes[1]) == IPT_NO_TICK ||
               add_mark(scan, at, true);
    uint64_t cycles = bytes[0] >> 3;
    for (unsigned i = 1; i < size; i++)
        cycles |= (uint64_t)(bytes[i] >> 1) << (7 * i - 2);
    ipt_clock_count_cycles(&scan->clock, cycles);
    return add_mark(scan, at, false);
}

/* Moves `*offset` over a stretch, which is most of a trace. */
static bool scan_stretch(struct scan *scan, size_t *offset)
{
    const uint8_t *bytes = scan->segment->bytes;
    size_t at = *offset, last = at, extent = scan->segment->extent;
    uint64_t last_ip = scan->order.last_ip;
    for (unsigned size = 1; size && extent - at > LONGEST_PACKET;) {
        size_t words = min_u64((extent - at - LONGEST_PACKET + 7) / 8, 8), end = at + 8 * words;
        for (uint64_t found = find_long_packets(bytes + at, words); size && at < end;) {
            size_t shorts = found ? (size_t)__builtin_ctzll(found) : end - at;
            at += shorts;
            last = shorts && bytes[at - 1] ? at - 1 : last;
            if (!found)
                break;
            if ((size = ipt_tip_size(bytes[at]))) {
                last_ip = ipt_tip_target(bytes + at, last_ip);
                last = at;
            } else if ((size = ipt_clock_packet_size(bytes + at))) {
                if (!scan_clock_packet(scan, at, size))
                    return false;
            } else if (load_u16(bytes + at) == LONG_TNT_OPCODE && load_u64(bytes + at) >> 17) {
                size = 8;
                last = at;
            }
            at += size;
            found = found >> shorts >> size;
        }
    }
    struct ipt_stretch stretch = {
        (uint32_t)*offset, (uint32_t)last, scan->order.last_ip, {scan->mode[0], scan->mode[1]}};
    scan->order.last_ip = last_ip;
    *offset = at;
    return last - stretch.start < SHORTEST_STRETCH || VEC_PUSH(&scan->segment->stretches, stretch);
}

static bool may_start_stretch(const struct scan *scan)
{
    return ipt_order_is_settled(&scan->order) && !scan->in_header && !scan->event_is_open;
}

bool ipt_segment_prepare(struct ipt_segment *segment, uint8_t *bytes, size_t size,
                         struct ipt_clock clock, bool has_event_trace)
{
    struct scan scan = {segment, clock, has_event_trace, .in_header = true};
    struct ipt_packet_context context = {0};
    size_t at = min_u64(IPT_PSB_SIZE, size);
    size_t extent = at + ipt_find_psb(bytes + at, size - at);
    segment->bytes = bytes;
    segment->extent = extent;
    segment->marks.count = segment->notes.count = segment->items.count = 0;
    segment->stretches.count = 0;
    ipt_header_read(bytes, extent, clock.reference, &segment->header);
    while (at < extent) {
        if (!bytes[at]) {
            at++;
            continue;
        }
        if (!context.item_size && may_start_stretch(&scan) && !scan_stretch(&scan, &at))
            return false;
        struct ipt_packet packet;
        if (!ipt_packet_read(&context, bytes + at, extent - at, &packet))
            break;
        if (!scan_packet(&scan, at, &packet))
            return false;
        at += packet.size;
    }
    segment->size = at;
    /* The last packet of a snapshot is often cut short, which is no damage. */
    segment->is_damaged = at < extent && (extent < size || extent - at >= LONGEST_PACKET);
    make_marks_ascend(segment);
    return true;
}

void ipt_segment_free(struct ipt_segment *segment)
{
    VEC_FREE(&segment->marks);
    VEC_FREE(&segment->notes);
    VEC_FREE(&segment->items);
    VEC_FREE(&segment->stretches);
}
