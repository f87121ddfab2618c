/* The `synth` field of perf script, from the raw data of an event synthesised from Intel PT. */
#pragma once

#include "perfdata/sample.h"

#define PAYLOAD_EVENT_TYPE UINT32_C(0x80000000)

/* `config` is that of the event's attr. Appends nothing for an unknown event or too few bytes. */
void payload_text_append(struct buffer *out, uint64_t config, struct bytes raw);
