/*
 * Eight bytes on their way through x86-64's vector registers. GCC 14 copies a pair of pointers,
 * such as a shared_ptr, in one load, and then takes out the one that it needs.
 */
#pragma once

#include "base/util.h"

/* One half of an XMM register, or of the memory that it was loaded from. */
struct vector_lane {
    uint8_t reg;
    bool is_high;
};

enum lane_origin {
    LANE_UNKNOWN,
    LANE_IN_REGISTER,
    LANE_IN_MEMORY,
};

/* Whether the instruction copies a lane to a general register. */
bool lane_is_extracted(const uint8_t *code, size_t size, struct vector_lane *lane);
/* Given where the bytes are after the instruction, sets where they were before it. */
enum lane_origin lane_before(const uint8_t *code, size_t size, struct vector_lane *lane);
