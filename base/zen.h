/* AMD's generations, which differ in what IBS tells. */
#pragma once

#include <stdbool.h>

/* 1 to 6 and beyond, by CPUID's family and model. Earlier cores count as the first. */
static inline unsigned zen_generation(unsigned family, unsigned model)
{
    if (family < 0x19)
        return family == 0x17 && model >= 0x30 && (model < 0x50 || model > 0x5f) ? 2 : 1;
    if (family == 0x19)
        return model <= 0x0f || (model >= 0x20 && model <= 0x5f) ? 3 : 4;
    unsigned row = model >> 4;
    bool is_fifth = row <= 2 || row == 4 || row == 6 || row == 7 || model >> 3 == 0xd0 >> 3;
    return family == 0x1a && is_fifth ? 5 : 6;
}
