/*
 * Intel PT packets, including those that libipt 2.0 does not know: the blocks that carry PEBS
 * records (BBP, BIP, BEP), Event Trace (CFE, EVD) and triggers (TRIG). Names here start with ipt_,
 * libipt's with pt_.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum ipt_packet_type {
    IPT_PAD,
    IPT_TNT,
    IPT_TIP,
    IPT_TIP_PGE,
    IPT_TIP_PGD,
    IPT_FUP,
    IPT_TSC, /* the timing packets are from here to IPT_CBR */
    IPT_TMA,
    IPT_MTC,
    IPT_CYC,
    IPT_CBR,
    IPT_MODE_EXEC,
    IPT_MODE_TSX,
    IPT_PSB,
    IPT_PSBEND,
    IPT_OVF,
    IPT_STOP,
    IPT_PIP,
    IPT_VMCS,
    IPT_MNT,
    IPT_PTW,
    IPT_EXSTOP,
    IPT_MWAIT,
    IPT_PWRE,
    IPT_PWRX,
    IPT_BBP,
    IPT_BIP,
    IPT_BEP,
    IPT_CFE,
    IPT_EVD,
    IPT_TRIG,
};

enum {
    IPT_PSB_SIZE = 16,
    IPT_EXTENDED = 0x02, /* first bytes */
    IPT_MTC_OPCODE = 0x59,
    IPT_MODE_LONG = 1, /* the bits of MODE.Exec */
    IPT_MODE_DEFAULT_32 = 2,
    IPT_MODE_INTERRUPTS = 4,
    IPT_CORRUPT_TMA = UINT16_MAX, /* in place of the fast counter */
};

struct ipt_packet {
    enum ipt_packet_type type;
    uint8_t size;
    bool has_fup; /* PTW, EXSTOP, BEP, CFE, TRIG: the next FUP belongs to this packet */
    /*
     * TNT: how many bits. TIP and FUP: the compression form. TMA: the fast counter. BBP: the size
     * of its items. BIP: the item's id. CFE and EVD: the type. TRIG: its flags.
     */
    uint16_t detail;
    uint64_t payload; /* for TNT the oldest branch is the highest bit */
};

/* What a packet's meaning depends on. All zeros is the state at a PSB. */
struct ipt_packet_context {
    uint8_t item_size; /* of the open block; 0 outside one */
};

/* False for bytes that are no packet, or one that is cut short. */
bool ipt_packet_read(struct ipt_packet_context *context, const uint8_t *bytes, size_t size,
                     struct ipt_packet *packet);
/* The address in a TIP or FUP that is not suppressed (`detail` 0). */
uint64_t ipt_packet_ip(const struct ipt_packet *packet, uint64_t last_ip);

/* These read the commonest packets without a check. 9 bytes must be there. */

/* The size of a TIP that holds an address, by its first byte; else 0. */
static inline unsigned ipt_tip_size(uint8_t first)
{
    static const uint8_t sizes[256] = {[0x2d] = 3, [0x4d] = 5, [0x6d] = 7, [0x8d] = 7, [0xcd] = 9};
    return sizes[first];
}

/* Without a branch, since the forms follow no pattern. */
static inline uint64_t ipt_tip_target(const uint8_t *packet, uint64_t last_ip)
{
    static const struct {
        uint64_t given, sign, kept;
    } forms[8] = {[1] = {BIT(16) - 1, 0, -BIT(16)},
                  [2] = {BIT(32) - 1, 0, -BIT(32)},
                  [3] = {BIT(48) - 1, BIT(47), 0},
                  [4] = {BIT(48) - 1, 0, -BIT(48)},
                  [6] = {UINT64_MAX, 0, 0}};
    unsigned form = packet[0] >> 5;
    uint64_t payload = load_u64(packet + 1) & forms[form].given;
    return ((payload ^ forms[form].sign) - forms[form].sign) | (last_ip & forms[form].kept);
}

/* The size of an MTC, or of a CYC of up to four bytes; else 0. */
static inline unsigned ipt_clock_packet_size(const uint8_t *packet)
{
    if ((packet[0] & 3) != 3)
        return packet[0] == IPT_MTC_OPCODE ? 2 : 0;
    return !(packet[0] & 4)   ? 1
           : !(packet[1] & 1) ? 2
           : !(packet[2] & 1) ? 3
                              : !(packet[3] & 1) * 4;
}

/* The offset of the first PSB, or `size`. */
size_t ipt_find_psb(const uint8_t *bytes, size_t size);

/* Appends a line for each packet: its offset after `origin`, its bytes and its meaning, in perf's
 * words. */
void ipt_dump(const uint8_t *bytes, size_t size, uint64_t origin, struct buffer *out);
