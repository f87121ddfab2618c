/* The field callindent: the function that a branch enters or leaves, indented by the depth of
 * calls. */
#pragma once

#include "base/table.h"
#include "synth/sample.h"

struct script;

struct call_indent {
    bool is_active;
    uint16_t shown;   /* the branch flags that --itrace asked for; the others only count */
    uint64_t to_skip; /* for --itrace=sN */
    struct table stacks;
    size_t depth;  /* of the latest branch */
    size_t column; /* the field's width, which changes seldom */
};

/* After the events are styled. Has the trace give both calls and returns, if the field is shown. */
bool call_indent_start(struct script *script, struct error *error);
/* Sees every sample, in order. False for one that is not to be shown. */
bool call_indent_follow(struct script *script, const struct sample *sample);
/* For the latest branch; `fields` are those of its line. */
void print_call_indent(struct script *script, const struct sample *sample, uint64_t fields);
void call_indent_free(struct call_indent *indent);
