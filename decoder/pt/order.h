/* Follows which packets still wait for a FUP or a TIP, to tell where libipt holds nothing back. */
#pragma once

#include "decoder/pt/packet.h"

/* All zeros is the state at a PSB. */
struct ipt_order {
    uint64_t last_ip;
    bool is_enabled;
    bool awaits_fup, awaits_tip, has_overflowed;
    bool is_aborting;    /* the awaited FUP is followed by a TIP */
    bool is_interrupted; /* the TIP is awaited by a FUP */
    bool is_broken;      /* packets came in an order that only libipt can judge */
};

/* `mode_owns_fup`: with Event Trace, a MODE.Exec has come that a FUP would belong to. */
void ipt_order_add(struct ipt_order *order, const struct ipt_packet *packet, bool in_header,
                   bool mode_owns_fup);

static inline bool ipt_order_is_settled(const struct ipt_order *order)
{
    return order->is_enabled && !order->awaits_fup && !order->awaits_tip &&
           !order->has_overflowed && !order->is_broken;
}
