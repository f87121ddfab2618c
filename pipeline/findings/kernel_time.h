#pragma once

#include "pipeline/findings/builder.h"
#include "synth/usage.h"

/* Names the survey's ticks in the kernel. Sets `builder->failed` without memory. */
void build_kernel_time(struct builder *builder, const struct cpu_usage *usage,
                       struct kernel_time *time);
