/* PART_USAGE: the CPU time that the kernel counted for the target, to hold the samples against. */
#pragma once

#include <stdint.h>

enum {
    USAGE_PART_VERSION = 1,
};

/* Why a recording covers less time than was asked for. Files hold these numbers. */
enum cut_cause {
    CUT_NONE,
    CUT_AT_SIZE_LIMIT,
    CUT_BY_WRITE_ERROR, /* a full disk, a quota or `ulimit -f` */
    CUT_UNFINISHED,     /* the recorder was killed, or is still running */
    CUT_BY_DAMAGE,      /* the file is truncated or damaged */
};

struct usage_part {
    uint32_t cut;       /* enum cut_cause */
    uint16_t has_times; /* the four times are set */
    uint16_t saw_end;   /* they reach to the end of what was asked for, even after a cut */
    uint64_t wall_ns, user_ns, kernel_ns, unrecorded_ns;
    uint64_t lost_samples;
};
