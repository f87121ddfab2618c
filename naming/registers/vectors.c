/* Pointers that reach a general register by way of a vector register. */
#include "decoder/insn/lanes.h"
#include "naming/registers/moment.h"

enum {
    FARTHEST_LOAD = 16, /* instructions */
};

bool walk_vector_load(struct code_moment at, struct value *value)
{
    const struct routine *routine = at.activation->routine;
    struct vector_lane lane;
    size_t size;
    const uint8_t *code = binary_bytes(routine->module->binary, at.pc, &size);
    if (routine->arch != ARCH_X86_64 || !code || !lane_is_extracted(code, size, &lane))
        return false;
    enum lane_origin origin = LANE_IN_REGISTER;
    for (unsigned i = 0; i < FARTHEST_LOAD && origin == LANE_IN_REGISTER; i++) {
        struct predecessors before;
        code_region_predecessors(&routine->code, at.pc, &before);
        if (before.count != 1 || before.has_others)
            return false;
        at.pc = before.addresses[0];
        code = binary_bytes(routine->module->binary, at.pc, &size);
        origin = code ? lane_before(code, size, &lane) : LANE_UNKNOWN;
    }
    struct insn load;
    if (origin != LANE_IN_MEMORY || !code_region_decode(&routine->code, at.pc, &load) ||
        load.access_count != 1)
        return false;
    struct insn_access half = load.accesses[0];
    half.size = sizeof(uint64_t);
    half.address.displacement += lane.is_high ? half.size : 0;
    walk_load(at, &half, value);
    return true;
}
