/* The words of the JSON contract. */
#include "c2c/analysis.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"false-sharing", "true-sharing", "mixed", "unclear"};
    return names[verdict];
}

const char *confidence_name(enum confidence confidence)
{
    static const char *const names[] = {"low", "medium", "high"};
    return names[confidence];
}

const char *share_basis_name(enum share_basis basis)
{
    static const char *const names[] = {"latency", "cpu-time", "accesses"};
    return names[basis];
}

const char *object_kind_name(enum object_kind kind)
{
    static const char *const names[] = {"global", "heap", "stack", "tls", "mapping"};
    return names[kind];
}
