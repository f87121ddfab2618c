#include "decoder/pt/order.h"

static void add_fup(struct ipt_order *order, bool in_header, bool mode_owns_fup)
{
    if (in_header || order->has_overflowed) {
        order->is_enabled = true;
    } else {
        order->is_broken |= order->is_interrupted || (order->awaits_tip && !mode_owns_fup);
        order->awaits_tip = order->is_interrupted =
            (!order->awaits_fup || order->is_aborting) && !mode_owns_fup;
    }
    order->awaits_fup = order->is_aborting = order->has_overflowed = false;
}

static void add_branch(struct ipt_order *order, enum ipt_packet_type type)
{
    bool enables = type == IPT_TIP_PGE;
    order->is_broken |=
        order->awaits_fup || order->is_enabled == enables || (type == IPT_TNT && order->awaits_tip);
    order->awaits_tip = order->is_interrupted = order->has_overflowed = false;
    order->is_enabled = type != IPT_TIP_PGD;
}

void ipt_order_add(struct ipt_order *order, const struct ipt_packet *packet, bool in_header,
                   bool mode_owns_fup)
{
    if (packet->type >= IPT_TIP && packet->type <= IPT_FUP && packet->detail)
        order->last_ip = ipt_packet_ip(packet, order->last_ip);
    switch (packet->type) {
    case IPT_FUP:
        order->is_broken |= !packet->detail;
        add_fup(order, in_header, mode_owns_fup);
        break;
    case IPT_TNT:
    case IPT_TIP:
    case IPT_TIP_PGE:
    case IPT_TIP_PGD:
        add_branch(order, packet->type);
        break;
    case IPT_OVF:
        *order = (struct ipt_order){.has_overflowed = true, .is_broken = order->is_broken};
        break;
    case IPT_MODE_EXEC:
        order->is_broken |= mode_owns_fup; /* the one before is left waiting for a TIP */
        order->awaits_tip |= !in_header;
        break;
    case IPT_MODE_TSX:
        order->awaits_fup |= !in_header && order->is_enabled;
        order->is_aborting |= order->awaits_fup && (packet->payload & 2);
        break;
    default:
        order->awaits_fup |= packet->has_fup;
    }
}
