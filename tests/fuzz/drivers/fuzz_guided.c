/* fuzz_guided --target=NAME --folder=FOLDER [libFuzzer's arguments]; scripts/fuzz runs it. */
#include <string.h>

#include "base/text.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerInitialize(const int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static fuzz_fn *target;

static const char *option(char **words, const char *prefix)
{
    while (*words && !text_starts_with(*words, prefix))
        words++;
    fuzz_require(*words, prefix);
    return *words + strlen(prefix);
}

int LLVMFuzzerInitialize(const int *count, char ***words)
{
    (void)count;
    target = fuzz_target_named(option(*words, "--target="));
    sandbox_enter(option(*words, "--folder="));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    target(bytes, size);
    return 0;
}
