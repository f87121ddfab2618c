/* A folder that lives for one test: pass these as cmocka's setup and teardown. */
#pragma once

int scratch_setup(void **state);
int scratch_teardown(void **state);

/* The path of `name` in the test's folder; valid until teardown. */
const char *scratch_path(void **state, const char *name);
