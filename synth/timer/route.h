/* Turns a path of instructions into the formulas of a route. */
#pragma once

#include "synth/timer/path.h"
#include "synth/timer/plan.h"

struct route_setting {
    enum arch arch;
    bool has_frame_pointer;
    bool competes; /* it must be told from other routes */
    struct arena *arena;
    size_t bytes; /* grows by what is taken from the arena */
};

/* Fails only without memory. */
bool route_make(const struct insn_path *path, struct route_setting *setting, struct route *route);
