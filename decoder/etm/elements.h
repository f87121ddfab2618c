/* OpenCSD's elements as our events. */
#pragma once

#include "decoder/etm/decoder.h"

#ifdef HAVE_OPENCSD

#include <opencsd/c_api/opencsd_c_api.h>

/* `event` has its position, start and cycles already. False if the flow is not concerned. */
bool etm_describe_element(const struct etm_unit *unit, const ocsd_generic_trace_elem *element,
                          struct etm_event *event);

#endif
