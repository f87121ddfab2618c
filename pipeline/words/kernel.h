/* Advice on the kernel's data, which is about what the user's program asks of the kernel. */
#pragma once

#include "c2c/analysis.h"

/* False, with nothing said, for a finding that is not in the kernel. */
bool word_kernel_advice(const struct finding *finding, struct buffer *summary,
                        struct buffer *notes);
