#include "decoder/etm/decoder.h"

#ifdef HAVE_OPENCSD

#include <opencsd/c_api/opencsd_c_api.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "decoder/etm/elements.h"
#include "decoder/etm/screen.h"
#include "decoder/etm/stand_ins.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CHECKS_LEAKS
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(CHECKS_LEAKS)
#include <sanitizer/lsan_interface.h>
#define EXCUSE_LEAKS(excused) ((excused) ? __lsan_disable() : __lsan_enable())
#else
#define EXCUSE_LEAKS(excused) ((void)0)
#endif

enum {
    ANY_TRACE_ID = 0x10, /* the bytes come without frames, but OpenCSD wants a valid one */
    LISTED_BYTES = 12,
    MOST_AT_ONCE = 1 << 20,
    MOST_SPECULATED = 1 << 16,
    /* A damaged address sends the decoder through all the code that there is. */
    LONGEST_WALK = 1 << 20,
    INSTRUMENTATION_HEADER = 0x09,
    INSTRUMENTATION_PAYLOAD = 9,
};

struct etm_decoder {
    dcd_tree_handle_t tree;
    struct etm_unit unit;
    struct etm_client client;
    struct buffer *listing;
    uint64_t position;
    uint64_t walked; /* bytes of code read since the last element */
    struct etm_screen screen;
    bool is_in_a64;       /* by the latest packet; only known for ETE */
    size_t bytes_to_skip; /* of a packet that OpenCSD does not know */

    /* A walk through code, up to a branch or a hole, waits here for what comes next. */
    struct etm_event held[2];
    unsigned held_count;
    struct etm_event cycles; /* of a packet that also commits, for after what it commits */
    /* Where the code was last missing, and how many addresses the trace had given by then. */
    uint64_t hole, addresses_at_hole;
};

/* OpenCSD keeps every tree in lists of its own, which it does not lock. */
/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables) */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

/* OpenCSD counts bytes in 32 bits, and a packet is never that far from the bytes being fed. */
static uint64_t widen(const struct etm_decoder *decoder, ocsd_trc_index_t index)
{
    int64_t distance = (int32_t)((uint32_t)index - (uint32_t)decoder->position);
    return (uint64_t)-distance > decoder->position && distance < 0
               ? 0
               : decoder->position + (uint64_t)distance;
}

static void release_held(struct etm_decoder *decoder)
{
    for (unsigned i = 0; i < decoder->held_count; i++) {
        const struct etm_event *event = &decoder->held[i];
        if (event->kind == ETM_NO_CODE) {
            decoder->hole = event->start;
            decoder->addresses_at_hole = decoder->screen.address_count;
        }
        decoder->client.on_event(decoder->client.context, event);
    }
    decoder->held_count = 0;
}

static void end_packet(struct etm_decoder *decoder)
{
    release_held(decoder);
    if (decoder->cycles.cycles)
        decoder->client.on_event(decoder->client.context, &decoder->cycles);
    decoder->cycles.cycles = 0;
}

/*
 * For an ETMv4 exception, OpenCSD walks from its last address to the return address. It does so
 * from a hole that the flow has long left and, in 1.3, from beyond the return address too.
 */
static bool holds_false_walk(const struct etm_decoder *decoder, const struct etm_event *exception)
{
    const struct etm_event *walk = decoder->held;
    if (!decoder->held_count || !etm_is_v4(&decoder->unit) || walk->position != exception->position)
        return false;
    return walk->start >= exception->start ||
           (walk->kind == ETM_NO_CODE && walk->start == decoder->hole &&
            decoder->screen.address_count == decoder->addresses_at_hole);
}

static void pass_on(struct etm_decoder *decoder, const struct etm_event *event)
{
    bool continues_walk = event->kind == ETM_NO_CODE && decoder->held_count == 1 &&
                          decoder->held[0].kind == ETM_RANGE &&
                          decoder->held[0].position == event->position;
    if (event->kind == ETM_EXCEPTION && holds_false_walk(decoder, event))
        decoder->held_count = 0;
    if (!continues_walk)
        release_held(decoder);
    if (event->kind == ETM_RANGE || event->kind == ETM_NO_CODE)
        decoder->held[decoder->held_count++] = *event;
    else
        decoder->client.on_event(decoder->client.context, event);
}

static ocsd_datapath_resp_t on_element(const void *context, const ocsd_trc_index_t index,
                                       const uint8_t trace_id,
                                       const ocsd_generic_trace_elem *element)
{
    (void)trace_id;
    struct etm_decoder *decoder = (struct etm_decoder *)context;
    decoder->walked = 0;
    struct etm_event event = {.position = widen(decoder, index),
                              .start = element->st_addr,
                              .cycles = element->has_cc ? element->cycle_count : 0};
    if (etm_describe_element(&decoder->unit, element, &event))
        pass_on(decoder, &event);
    return OCSD_RESP_CONT;
}

_Static_assert((int)OCSD_MEM_SPACE_EL1S == ETM_SPACE_EL1_SECURE &&
                   (int)OCSD_MEM_SPACE_EL1N == ETM_SPACE_EL1 &&
                   (int)OCSD_MEM_SPACE_EL2 == ETM_SPACE_EL2 &&
                   (int)OCSD_MEM_SPACE_EL3 == ETM_SPACE_EL3 &&
                   (int)OCSD_MEM_SPACE_EL2S == ETM_SPACE_EL2_SECURE,
               "spaces are passed on as they are");

static uint32_t on_read(const void *context, const ocsd_vaddr_t address,
                        const ocsd_mem_space_acc_t space, const uint32_t size, uint8_t *bytes)
{
    struct etm_decoder *decoder = (struct etm_decoder *)context;
    decoder->walked += size;
    if (decoder->walked > LONGEST_WALK)
        return 0;
    size_t got = decoder->client.read_code(decoder->client.context, space, address, bytes, size);
    if (decoder->is_in_a64)
        etm_replace_a64_branches(bytes, got);
    else if (decoder->unit.profile == ETM_PROFILE_M)
        got = etm_replace_loop_branch(bytes, got);
    return (uint32_t)got;
}

static bool has_instrumentation(const struct etm_unit *unit)
{
    return unit->protocol == ETM_ETE && (unit->idr[0] & BIT(22));
}

/* OpenCSD 1.3 takes the header of FEAT_ITE's packet, which says nothing of the flow, for damage. */
static bool skip_instrumentation(struct etm_decoder *decoder, const ocsd_etmv4_i_pkt *packet,
                                 const uint8_t *bytes, uint32_t size)
{
    if (!has_instrumentation(&decoder->unit) || packet->type != ETM4_PKT_I_RESERVED || size != 1 ||
        bytes[0] != INSTRUMENTATION_HEADER)
        return false;
    decoder->bytes_to_skip = INSTRUMENTATION_PAYLOAD;
    return true;
}

static void list_packet(const void *context, const ocsd_datapath_op_t operation,
                        const ocsd_trc_index_t index, const void *packet, const uint32_t size,
                        const uint8_t *bytes)
{
    struct etm_decoder *decoder = (struct etm_decoder *)context;
    if (operation != OCSD_OP_DATA)
        return;
    char text[1024] = "I_ITE : Instrumentation";
    ocsd_trace_protocol_t protocol = etm_is_v4(&decoder->unit)           ? OCSD_PROTOCOL_ETMV4I
                                     : decoder->unit.protocol == ETM_PTM ? OCSD_PROTOCOL_PTM
                                                                         : OCSD_PROTOCOL_ETMV3;
    if (!skip_instrumentation(decoder, packet, bytes, size) &&
        ocsd_pkt_str(protocol, packet, text, sizeof text) != OCSD_OK)
        text[0] = '\0';
    buffer_printf(decoder->listing, ".  %08" PRIx64 ": ", widen(decoder, index));
    for (uint32_t i = 0; i < LISTED_BYTES; i++) {
        if (i >= size)
            buffer_puts(decoder->listing, "   ");
        else if (i + 1 == LISTED_BYTES && size > LISTED_BYTES)
            buffer_puts(decoder->listing, " ..");
        else
            buffer_printf(decoder->listing, " %02x", bytes[i]);
    }
    buffer_printf(decoder->listing, "  %s\n", text);
}

/* How many elements a cycle count packet commits; 0 for any other packet. */
static uint32_t committed_by_count(const struct etm_decoder *decoder,
                                   const ocsd_etmv4_i_pkt *packet, const uint8_t *bytes,
                                   uint32_t size)
{
    uint32_t most = decoder->screen.most_speculated;
    bool commits_apart = decoder->unit.idr[0] & BIT(29);
    if (!most || commits_apart)
        return 0;
    /* For this format, OpenCSD 1.5 takes the header's flag from the byte after it. */
    if (packet->type == ETM4_PKT_I_CCNT_F2 && size == 2)
        return (bytes[1] >> 4) + (bytes[0] & 1 ? most - 15 : 1);
    return packet->type == ETM4_PKT_I_CCNT_F1 || packet->type == ETM4_PKT_I_CCNT_F3
               ? packet->commit_elements
               : 0;
}

/* OpenCSD 1.5 overlooks that a cycle count commits, and loses what is left at the end. */
static void separate_commit(struct etm_decoder *decoder, ocsd_etmv4_i_pkt *packet,
                            ocsd_trc_index_t index, uint32_t count)
{
    if (!count)
        return;
    packet->type = ETM4_PKT_I_COMMIT;
    packet->commit_elements = count;
    decoder->cycles = (struct etm_event){
        .kind = ETM_CYCLES, .cycles = packet->cycle_count, .position = widen(decoder, index)};
}

/* Runs just before the decoder gets the same packet, and makes a harmful one a bad one. */
static void screen_packet(const void *context, const ocsd_datapath_op_t operation,
                          const ocsd_trc_index_t index, const void *packet, const uint32_t size,
                          const uint8_t *bytes)
{
    struct etm_decoder *decoder = (struct etm_decoder *)context;
    ocsd_etmv4_i_pkt *next = (ocsd_etmv4_i_pkt *)packet;
    if (operation != OCSD_OP_DATA)
        return;
    /* The last packet's elements are complete, and the count of addresses is still theirs. */
    end_packet(decoder);
    decoder->is_in_a64 = decoder->unit.protocol == ETM_ETE && next->context.SF;
    separate_commit(decoder, next, index, committed_by_count(decoder, next, bytes, size));
    if (skip_instrumentation(decoder, next, bytes, size))
        next->type = ETM4_PKT_I_IGNORE;
    else if (!etm_screen_allows(&decoder->screen, next))
        next->type = ETM4_PKT_I_BAD_SEQUENCE;
}

/* One decoder serves ETMv4 and ETE, but OpenCSD 1.3 shows packets only under the first name. */
static ocsd_etmv4_cfg v4_config(const struct etm_unit *unit, ocsd_core_profile_t profile)
{
    const uint32_t *idr = unit->idr;
    uint64_t version = unit->protocol == ETM_ETE ? bits_of(unit->extension, 12, 15) << 4 |
                                                       bits_of(unit->extension, 16, 19)
                                                 : bits_of(idr[1], 4, 11);
    return (ocsd_etmv4_cfg){
        .reg_idr0 = idr[0],
        .reg_idr1 = (idr[1] & ~0xff0u) | (uint32_t)version << 4,
        .reg_idr2 = idr[2],
        .reg_idr8 = (uint32_t)min_u64(idr[8], MOST_SPECULATED),
        .reg_configr = unit->config,
        .reg_traceidr = ANY_TRACE_ID,
        /* The later architecture only adds branches, in encodings that the earlier leaves unused.
         */
        .arch_ver = profile == profile_CortexA ? ARCH_AA64 : ARCH_V8,
        .core_prof = profile,
    };
}

static bool add_protocol(dcd_tree_handle_t tree, const struct etm_unit *unit, int flags,
                         unsigned char *channel)
{
    static const ocsd_core_profile_t profiles[] = {profile_CortexA, profile_CortexR,
                                                   profile_CortexM};
    ocsd_core_profile_t profile = profiles[unit->profile];
    uint32_t idr = unit->idr[0];
    const ocsd_etmv3_cfg v3 = {idr, unit->config, unit->extension, ANY_TRACE_ID, ARCH_V7, profile};
    const ocsd_ptm_cfg ptm = {idr, unit->config, unit->extension, ANY_TRACE_ID, ARCH_V7, profile};
    const ocsd_etmv4_cfg v4 = v4_config(unit, profile);
    if (unit->protocol == ETM_V3)
        return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV3, flags, &v3, channel) == OCSD_OK;
    if (unit->protocol == ETM_PTM)
        return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_PTM, flags, &ptm, channel) == OCSD_OK;
    return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, flags, &v4, channel) == OCSD_OK;
}

static bool watch_packets(struct etm_decoder *decoder, unsigned char channel, FnDefPktDataMon watch)
{
    return ocsd_dt_attach_packet_callback(decoder->tree, channel, OCSD_C_API_CB_PKT_MON,
                                          (void *)watch, decoder) == OCSD_OK;
}

/* OpenCSD 1.3 never frees the 32 bytes that it takes here, and gives no pointer to them. */
static bool watch_elements(struct etm_decoder *decoder)
{
    EXCUSE_LEAKS(true);
    bool ok = ocsd_dt_set_gen_elem_outfn(decoder->tree, on_element, decoder) == OCSD_OK;
    EXCUSE_LEAKS(false);
    return ok;
}

static bool connect_tree(struct etm_decoder *decoder)
{
    dcd_tree_handle_t tree = decoder->tree;
    unsigned char channel = 0;
    if (decoder->listing)
        return add_protocol(tree, &decoder->unit, OCSD_CREATE_FLG_PACKET_PROC, &channel) &&
               watch_packets(decoder, channel, list_packet);
    /* Left to recover by itself, the decoder frees elements that it goes on to use. */
    int halting = etm_is_v4(&decoder->unit) ? OCSD_OPFLG_PKTDEC_HALT_BAD_PKTS : 0;
    return add_protocol(tree, &decoder->unit, OCSD_CREATE_FLG_FULL_DECODER | halting, &channel) &&
           (!etm_is_v4(&decoder->unit) || watch_packets(decoder, channel, screen_packet)) &&
           watch_elements(decoder) &&
           ocsd_dt_add_callback_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, on_read,
                                        decoder) == OCSD_OK;
}

static void reset_screen(struct etm_decoder *decoder)
{
    uint32_t most = (uint32_t)min_u64(decoder->unit.idr[8], MOST_SPECULATED);
    decoder->screen = (struct etm_screen){.most_speculated = most};
    decoder->hole = decoder->bytes_to_skip = 0;
}

static struct etm_decoder *create(struct etm_decoder wanted)
{
    struct etm_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return NULL;
    *decoder = wanted;
    reset_screen(decoder);
    pthread_mutex_lock(&library_lock);
    /* Silent, and then it keeps no last error either, which all threads would share. */
    if (ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0) == OCSD_OK)
        decoder->tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
    bool ok = decoder->tree && connect_tree(decoder);
    pthread_mutex_unlock(&library_lock);
    if (ok)
        return decoder;
    etm_decoder_destroy(decoder);
    return NULL;
}

struct etm_decoder *etm_decoder_create(const struct etm_unit *unit, struct etm_client client)
{
    return create((struct etm_decoder){.unit = *unit, .client = client});
}

struct etm_decoder *etm_lister_create(const struct etm_unit *unit, struct buffer *out)
{
    return create((struct etm_decoder){.unit = *unit, .listing = out});
}

void etm_decoder_destroy(struct etm_decoder *decoder)
{
    if (decoder && decoder->tree) {
        pthread_mutex_lock(&library_lock);
        ocsd_destroy_dcd_tree(decoder->tree);
        pthread_mutex_unlock(&library_lock);
    }
    free(decoder);
}

static void command(struct etm_decoder *decoder, ocsd_datapath_op_t operation)
{
    ocsd_dt_process_data(decoder->tree, operation, 0, 0, NULL, NULL);
    end_packet(decoder);
    reset_screen(decoder);
}

static void report_damage(const struct etm_decoder *decoder)
{
    if (decoder->listing)
        buffer_printf(decoder->listing, ".  %08" PRIx64 ":  bad packet\n", decoder->position);
    else
        decoder->client.on_event(
            decoder->client.context,
            &(struct etm_event){.kind = ETM_BAD_PACKET, .position = decoder->position});
}

/* Returns how many bytes were used, which is at least one. */
static size_t feed_some(struct etm_decoder *decoder, const uint8_t *bytes, size_t size)
{
    uint32_t offered = (uint32_t)min_u64(size, MOST_AT_ONCE), taken = 0;
    const uint8_t *header =
        has_instrumentation(&decoder->unit) ? memchr(bytes, INSTRUMENTATION_HEADER, offered) : NULL;
    if (header)
        offered = (uint32_t)(header - bytes) + 1;
    ocsd_datapath_resp_t response = ocsd_dt_process_data(
        decoder->tree, OCSD_OP_DATA, (ocsd_trc_index_t)decoder->position, offered, bytes, &taken);
    end_packet(decoder);
    bool is_stuck = !OCSD_DATA_RESP_IS_CONT(response) || !taken;
    taken = (uint32_t)min_u64(max_u64(taken, 1), offered);
    decoder->position += taken;
    if (is_stuck) {
        report_damage(decoder);
        command(decoder, OCSD_OP_RESET);
    }
    return taken;
}

void etm_decoder_feed(struct etm_decoder *decoder, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        size_t skipped = min_u64(decoder->bytes_to_skip, size - at);
        decoder->bytes_to_skip -= skipped;
        decoder->position += skipped;
        at += skipped ? skipped : feed_some(decoder, bytes + at, size - at);
    }
}

void etm_decoder_restart(struct etm_decoder *decoder)
{
    command(decoder, OCSD_OP_EOT);
    command(decoder, OCSD_OP_RESET);
    decoder->position = 0;
}

#endif
