#include "synth/sources.h"

#include "synth/etm/etm.h"
#include "synth/pt/pt.h"
#include "synth/recorded/recorded.h"
#include "synth/spe/spe.h"
#include "synth/timer/timer.h"

const struct source_type *const all_source_types[] = {
    &recorded_source_type, &spe_source_type,
#ifdef HAVE_OPENCSD
    &etm_source_type,
#endif
#ifdef HAVE_LIBIPT
    &pt_source_type,
#endif
    &timer_source_type,    NULL,
};
