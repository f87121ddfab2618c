/* perf's flags that are absent here or mean something else. docs/from-perf-c2c.md lists them. */
#pragma once

/* What to do instead of `flag`, which has its dashes; NULL if perf's is the same or unknown. */
const char *perf_flag_advice(const char *command, const char *flag);
