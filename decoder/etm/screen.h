/*
 * OpenCSD's ETMv4 and ETE decoder trusts the order of packets: it crashes on an exception without
 * an address, and spins on cancelling what is not there. This follows the packets just ahead of it,
 * and tells which it must not be given. Exists only with HAVE_OPENCSD.
 */
#pragma once

#include "base/util.h"

enum {
    ETM_SCREEN_DEPTH = 256,
};

struct _ocsd_etmv4_i_pkt; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Zeroed, but for the first member, whenever the decoder is reset. */
struct etm_screen {
    uint32_t most_speculated; /* TRCIDR8 */
    uint32_t unseen;          /* speculated before the trace began */
    bool needs_address, has_context;
    uint64_t address_count; /* of the packets that say where the flow went on */
    /* The newest elements that are surely still uncommitted, in a ring. */
    uint32_t depth, end;
    uint8_t elements[ETM_SCREEN_DEPTH];
};

bool etm_screen_allows(struct etm_screen *screen, const struct _ocsd_etmv4_i_pkt *packet);
