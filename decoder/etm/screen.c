#include "decoder/etm/screen.h"

#ifdef HAVE_OPENCSD

#include <opencsd/c_api/opencsd_c_api.h>

enum {
    IS_ATOM = 1 << 0,
    PRECEDES_ADDRESS = 1 << 1,
    PRECEDES_TIMING = 1 << 2, /* a timestamp, cycle count or event, which outlives a cancel */
};

/* Before 1.4.1, OpenCSD goes on to use what it freed for a cancel or a mispredict across those. */
static uint8_t harmful(uint8_t flag)
{
    return ocsd_get_version() < 0x010401 ? flag : 0;
}

static uint8_t *newest(struct etm_screen *screen)
{
    return &screen->elements[(screen->end - 1) % ETM_SCREEN_DEPTH];
}

static void speculate(struct etm_screen *screen, unsigned count, uint8_t flags)
{
    for (unsigned i = 0; screen->most_speculated && i < count; i++)
        screen->elements[screen->end++ % ETM_SCREEN_DEPTH] = flags;
    uint64_t most = min_u64(screen->most_speculated - screen->unseen, ETM_SCREEN_DEPTH);
    screen->depth = (uint32_t)min_u64(screen->depth + count, most);
}

static void commit(struct etm_screen *screen, uint32_t count)
{
    screen->depth -= (uint32_t)min_u64(count, screen->depth);
}

static bool cancel(struct etm_screen *screen, uint32_t count)
{
    for (; count; count--, screen->depth--, screen->end--)
        if (!screen->depth || (*newest(screen) & harmful(PRECEDES_TIMING)))
            return false;
    return true;
}

static bool mispredict(struct etm_screen *screen, const ocsd_etmv4_i_pkt *packet)
{
    speculate(screen, packet->atom.num, IS_ATOM);
    return cancel(screen, packet->cancel_elements) && screen->depth &&
           (*newest(screen) & (IS_ATOM | harmful(PRECEDES_ADDRESS))) == IS_ATOM;
}

static bool is_address(ocsd_etmv4_i_pkt_type type)
{
    return type >= ETM4_PKT_I_ADDR_MATCH && type <= ETM4_PKT_I_ADDR_L_64IS1;
}

static bool is_address_with_context(ocsd_etmv4_i_pkt_type type)
{
    return type >= ETM4_PKT_I_ADDR_CTXT_L_32IS0 && type <= ETM4_PKT_I_ADDR_CTXT_L_64IS1;
}

/* An exception's address may come after one context, and after nothing else. */
static bool may_complete(struct etm_screen *screen, ocsd_etmv4_i_pkt_type type)
{
    if (type == ETM4_PKT_I_IGNORE)
        return true;
    if (type == ETM4_PKT_I_CTXT && !screen->has_context) {
        screen->has_context = true;
        return true;
    }
    bool completes = is_address(type) || (is_address_with_context(type) && !screen->has_context);
    screen->needs_address = screen->has_context = false;
    speculate(screen, 1, PRECEDES_ADDRESS);
    return completes;
}

static void note_address(struct etm_screen *screen)
{
    *newest(screen) |= PRECEDES_ADDRESS;
    screen->address_count++;
}

static bool may_follow(struct etm_screen *screen, const ocsd_etmv4_i_pkt *packet)
{
    switch (packet->type) {
    case ETM4_PKT_I_TRACE_INFO:
        screen->unseen = (uint32_t)max_u64(screen->unseen, packet->curr_spec_depth);
        return screen->unseen <= screen->most_speculated;
    case ETM4_PKT_I_EXCEPT:
        screen->needs_address = true;
        return true;
    case ETM4_PKT_I_Q:
        screen->needs_address = !packet->Q_pkt.addr_present;
        screen->address_count++;
        screen->depth = 0;
        return true;
    case ETM4_PKT_I_COMMIT:
        commit(screen, packet->commit_elements);
        return packet->commit_elements <= INT32_MAX;
    case ETM4_PKT_I_CANCEL_F1:
        return cancel(screen, packet->cancel_elements);
    case ETM4_PKT_I_CANCEL_F1_MISPRED:
    case ETM4_PKT_I_CANCEL_F2:
    case ETM4_PKT_I_CANCEL_F3:
    case ETM4_PKT_I_MISPREDICT:
        return mispredict(screen, packet);
    case ETM4_PKT_I_CCNT_F1:
    case ETM4_PKT_I_CCNT_F2:
    case ETM4_PKT_I_CCNT_F3:
    case ETM4_PKT_I_TIMESTAMP:
    case ETM4_PKT_I_EVENT:
    case ETE_PKT_I_TS_MARKER:
        *newest(screen) |= PRECEDES_TIMING;
        return true;
    case ETM4_PKT_I_ASYNC:
    case ETM4_PKT_I_IGNORE:
    case ETM4_PKT_I_TRACE_ON:
    case ETM4_PKT_I_CTXT:
        return true;
    default:
        /* Whatever this did, nothing before it can be counted on to be cancelled. */
        screen->depth = 0;
        return true;
    }
}

bool etm_screen_allows(struct etm_screen *screen, const ocsd_etmv4_i_pkt *packet)
{
    ocsd_etmv4_i_pkt_type type = packet->type;
    bool allows = true;
    if (screen->needs_address)
        allows = may_complete(screen, type);
    else if (type >= ETM4_PKT_I_ATOM_F6 && type <= ETM4_PKT_I_ATOM_F3)
        speculate(screen, packet->atom.num, IS_ATOM);
    else if (is_address(type) || is_address_with_context(type))
        note_address(screen);
    else
        allows = may_follow(screen, packet);
    if (!allows)
        *screen = (struct etm_screen){.most_speculated = screen->most_speculated};
    return allows;
}

#endif
