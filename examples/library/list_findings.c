/* Prints each finding of a recording with the fields on its costliest line. */
#include <auxc2c/auxc2c.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    struct auxc2c_error error = {.size = sizeof error};
    struct auxc2c_recording *recording = NULL;
    struct auxc2c_analysis *analysis = NULL;
    if (auxc2c_open(count > 1 ? arguments[1] : "perf.data", NULL, &recording, &error) ||
        auxc2c_analyze(recording, NULL, &analysis, &error)) {
        fprintf(stderr, "%s\n", error.message);
        auxc2c_close(recording);
        return 2;
    }

    struct auxc2c_finding finding = {.size = sizeof finding};
    struct auxc2c_access access = {.size = sizeof access};
    for (size_t i = 0; auxc2c_get_finding(analysis, i, &finding) == AUXC2C_OK; i++) {
        printf("%s: %s, %.0f%%\n", finding.name, auxc2c_verdict_name(finding.verdict),
               100 * finding.share);
        for (size_t k = 0; auxc2c_get_access(analysis, i, 0, k, &access) == AUXC2C_OK; k++)
            printf("  +%u %s\n", access.offset, access.field ? access.field : "?");
    }
    auxc2c_analysis_free(analysis);
    auxc2c_close(recording);
    return 0;
}
