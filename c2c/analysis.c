#include "c2c/analysis.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"

#include "base/text.h"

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

const char *wait_kind_name(enum wait_kind kind)
{
    return kind == WAIT_LOCK ? "lock" : "spin";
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

bool remains_shared(const struct finding *finding, const struct data_name *data)
{
    VEC_EACH (field, &finding->fields)
        if (finding->verdict == VERDICT_MIXED && field->is_shared && data->pattern &&
            !text_compare(field->example->data->pattern, data->pattern))
            return true;
    return false;
}

const struct finding_field *finding_runtime_field(const struct finding *finding)
{
    VEC_EACH (field, &finding->fields) {
        enum language language = field->example->data->language;
        if (language == LANGUAGE_JAVA || (language == LANGUAGE_PYTHON && field->writers))
            return field;
        if (field->writers && field->example->data->field_type)
            break;
    }
    return NULL;
}

const char *share_basis_label(enum share_basis basis)
{
    static const char *const labels[] = {"sampled latency", "CPU time", "sampled accesses"};
    return labels[basis];
}

struct own_place access_own_place(const struct access *access)
{
    VEC_EACH (chain, &access->chains) {
        for (size_t i = 0; access->code->is_library && i < chain->callers.count; i++) {
            const struct code_name *caller = chain->callers.items[i];
            if (!caller->is_library && (code_label(caller) || caller->place))
                return (struct own_place){
                    caller, i < chain->addresses.count ? chain->addresses.items[i] - 1 : 0};
        }
    }
    return (struct own_place){access->code, access->ip};
}

enum verdict verdict_named(const char *name)
{
    enum verdict verdict = 0;
    while (verdict < VERDICT_UNCLEAR && text_compare(name, verdict_name(verdict)) != 0)
        verdict++;
    return verdict;
}

enum share_basis share_basis_named(const char *name)
{
    return text_compare(name, share_basis_name(SHARE_OF_CPU_TIME)) == 0  ? SHARE_OF_CPU_TIME
           : text_compare(name, share_basis_name(SHARE_OF_LATENCY)) == 0 ? SHARE_OF_LATENCY
                                                                         : SHARE_OF_ACCESSES;
}

struct finding_id finding_id(const char *name)
{
    struct finding_id id;
    snprintf(id.text, sizeof id.text, "%012" PRIx64, hash_string(name) >> 16);
    return id;
}
