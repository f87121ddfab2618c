/* A trace unit: one core's ETM, ETE or PTM, described by the registers that shape its packets. */
#pragma once

#include "base/util.h"

enum etm_protocol {
    ETM_V3,
    ETM_PTM,
    ETM_V4,
    ETM_ETE,
};

enum etm_profile {
    ETM_PROFILE_A,
    ETM_PROFILE_R,
    ETM_PROFILE_M,
};

struct etm_unit {
    enum etm_protocol protocol;
    enum etm_profile profile;
    uint32_t config;      /* TRCCONFIGR or ETMCR */
    uint32_t idr[9];      /* TRCIDR0 to 8; ETMIDR is the first */
    uint32_t extension;   /* TRCDEVARCH or ETMCCER */
    uint32_t cpu, sink;   /* trace ids are unique among the units of one sink */
    uint8_t trace_id;     /* 0 if it has none */
    bool is_refused;      /* by the decoder */
    bool has_kernel_time; /* its timestamps are the counter that the kernel's clock runs on */
};

static inline bool etm_is_v4(const struct etm_unit *unit)
{
    return unit->protocol >= ETM_V4;
}

static inline bool etm_has_timestamps(const struct etm_unit *unit)
{
    return unit->config & BIT(etm_is_v4(unit) ? 11 : 28);
}

static inline bool etm_has_cycles(const struct etm_unit *unit)
{
    return unit->config & BIT(etm_is_v4(unit) ? 4 : 12);
}

/* A kernel that runs at EL2 keeps the thread id in CONTEXTIDR_EL2, which is traced as the VMID. */
static inline bool etm_has_thread_in_vmid(const struct etm_unit *unit)
{
    return etm_is_v4(unit) && (unit->config & (BIT(7) | BIT(15)));
}

static inline bool etm_has_context_id(const struct etm_unit *unit)
{
    return unit->config & (etm_is_v4(unit) ? BIT(6) : BIT(14) | BIT(15));
}
