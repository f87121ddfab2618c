/* What lies behind the public handles, for the commands and the viewer. */
#pragma once

#include "auxc2c/auxc2c.h"
#include "c2c/analysis.h"
#include "c2c/scan/filter.h"
#include "naming/namer.h"

struct recording *recording_of(struct auxc2c_recording *handle);
const struct analysis *analysis_of(const struct auxc2c_analysis *handle);
struct namer *namer_of(const struct auxc2c_analysis *handle);

/* Which samples the options ask for. Free the filter on failure too. */
bool filter_of_options(const struct auxc2c_analyze_options *options,
                       const struct recording *recording, struct sample_filter *filter,
                       struct error *error);

/* auxc2c_open(). `name` and `raw_pt` are those of struct recording_options, and may be NULL. */
bool handle_open(const char *path, const char *name, const struct raw_pt *raw_pt,
                 const struct auxc2c_open_options *theirs, struct auxc2c_recording **result,
                 struct error *error);
/* Takes over the recording, even on failure. */
struct auxc2c_recording *handle_adopt(struct recording *recording, struct error *error);
/* auxc2c_set_itrace() for options that are already parsed. */
bool handle_set_itrace(struct auxc2c_recording *handle, const struct itrace *itrace,
                       struct error *error);
/* Opens the sources with the default options unless some were chosen. */
bool handle_prepare(struct auxc2c_recording *handle, struct error *error);
/* Opens the sources again, if they are open, with the same options. */
bool handle_reopen_sources(struct auxc2c_recording *handle, struct error *error);
