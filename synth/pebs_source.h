/* The raw data-source word of a PEBS record, which a PT trace carries, as perf's data_src. */
#pragma once

#include "synth/x86_model.h"

enum pebs_core {
    PEBS_UNKNOWN_CORE,
    PEBS_NEHALEM,
    PEBS_SANDY_BRIDGE,
    PEBS_SKYLAKE,
    PEBS_SKYLAKE_SERVER,
    PEBS_GOLDEN_COVE,
    PEBS_GOLDEN_COVE_SERVER,
    PEBS_LION_COVE,
    PEBS_GRACEMONT,
    PEBS_CRESTMONT,
};

/* `on_small_core` matters only on hybrid parts: it says that the event's PMU is cpu_atom. */
enum pebs_core pebs_core_of(struct x86_model cpu, bool on_small_core);
/* On an unknown core, only the direction is filled in. */
uint64_t pebs_data_source(enum pebs_core core, uint64_t raw, bool is_store);
