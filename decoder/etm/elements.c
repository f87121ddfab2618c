#include "decoder/etm/elements.h"

#ifdef HAVE_OPENCSD

static enum etm_branch branch_of(const ocsd_generic_trace_elem *element)
{
    if (element->last_i_type != OCSD_INSTR_BR && element->last_i_type != OCSD_INSTR_BR_INDIRECT)
        return ETM_NO_BRANCH;
    switch (element->last_i_subtype) {
    case OCSD_S_INSTR_BR_LINK:
        return ETM_CALL;
    case OCSD_S_INSTR_V8_RET:
    case OCSD_S_INSTR_V7_IMPLIED_RET:
        return ETM_RETURN;
    case OCSD_S_INSTR_V8_ERET:
        return ETM_EXCEPTION_RETURN;
    default:
        return ETM_JUMP;
    }
}

static bool describe_range(const ocsd_generic_trace_elem *element, struct etm_event *event)
{
    event->kind = ETM_RANGE;
    event->end = element->en_addr;
    event->range.isa = element->isa == ocsd_isa_aarch64 ? ETM_A64
                       : element->isa == ocsd_isa_arm   ? ETM_A32
                                                        : ETM_T32;
    event->range.branch = branch_of(element);
    event->range.is_taken = event->range.branch != ETM_NO_BRANCH && element->last_instr_exec;
    event->range.is_conditional = element->last_instr_cond || !element->last_instr_exec;
    return event->end > event->start;
}

static enum etm_cause cause_of(const struct etm_unit *unit, uint32_t number)
{
    /* A bit for each exception number: debug halt, reset, system error, IRQ and FIQ. */
    const uint32_t v4_interrupts = 0xc013, v3_interrupts = 0xc112;
    if (unit->profile == ETM_PROFILE_M)
        return number == 11 ? ETM_SYSTEM_CALL : ETM_INTERRUPT;
    if (number == (etm_is_v4(unit) ? 2 : 10))
        return ETM_SYSTEM_CALL;
    uint32_t interrupts = etm_is_v4(unit) ? v4_interrupts : v3_interrupts;
    return number < 16 && (interrupts & BIT(number)) ? ETM_INTERRUPT : ETM_FAULT;
}

static enum etm_event_kind kind_of_lost_sync(unsync_info_t reason)
{
    return reason == UNSYNC_OVERFLOW     ? ETM_OVERFLOW
           : reason == UNSYNC_BAD_PACKET ? ETM_BAD_PACKET
                                         : ETM_BREAK;
}

/* One handler leads straight to the next, and the return address is only a mark for that. */
static bool is_tail_chained(const struct etm_unit *unit, const ocsd_generic_trace_elem *element)
{
    return unit->profile == ETM_PROFILE_M && element->en_addr == 0xfffffffe;
}

bool etm_describe_element(const struct etm_unit *unit, const ocsd_generic_trace_elem *element,
                          struct etm_event *event)
{
    const ocsd_pe_context *context = &element->context;
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        return describe_range(element, event);
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        event->kind = ETM_NO_CODE;
        return true;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        event->kind = ETM_NO_PATH;
        return true;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        event->kind = ETM_EXCEPTION;
        event->start =
            element->excep_ret_addr && !is_tail_chained(unit, element) ? element->en_addr : 0;
        event->cause = cause_of(unit, element->exception_number);
        return true;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
        event->kind = kind_of_lost_sync(element->unsync_eot_info);
        return true;
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        event->kind = element->trace_on_reason == TRACE_ON_OVERFLOW ? ETM_OVERFLOW : ETM_BREAK;
        return true;
    case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
        event->kind = ETM_BREAK;
        return true;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        event->kind = ETM_CONTEXT;
        event->context.context_id = context->ctxt_id_valid ? context->context_id : UNKNOWN_ID;
        event->context.vmid = context->vmid_valid ? context->vmid : UNKNOWN_ID;
        event->context.level = context->el_valid ? (int)context->exception_level : -1;
        return true;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP:
        event->kind = ETM_TIMESTAMP;
        event->timestamp = element->timestamp;
        /* In ETMv4, its count is part of the next cycle count packet's too. */
        event->cycles = etm_is_v4(unit) ? 0 : event->cycles;
        return true;
    default:
        event->kind = ETM_CYCLES;
        return event->cycles;
    }
}

#endif
