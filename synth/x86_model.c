#include "synth/x86_model.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct x86_model x86_model_parse(const char *cpu_id)
{
    struct x86_model cpu = {0};
    const char *separator = cpu_id ? strpbrk(cpu_id, ",-") : NULL;
    if (!separator)
        return cpu;
    char *end;
    unsigned long family = strtoul(separator + 1, &end, 10);
    if (*end != *separator)
        return cpu;
    cpu.family = (unsigned)family;
    cpu.model = (unsigned)strtoul(end + 1, NULL, *separator == '-' ? 16 : 10);
    cpu.is_intel = text_starts_with(cpu_id, "GenuineIntel");
    cpu.is_amd = text_starts_with(cpu_id, "AuthenticAMD");
    return cpu;
}
