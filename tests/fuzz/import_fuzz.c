/* The input is a file of any foreign format. It gives a valid profile, or a message. */
#include "fuzz.h"

#include "format/import_samples.h"
#include "profile/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct profile profile;
    struct error error = {0};
    if (import_file(&profile, (struct sample_file){data, size}, &error)) {
        fuzz_require(profile_validate(&profile, &error), error.message);
        profile_free(&profile);
    } else {
        fuzz_require(error.message[0], "a refusal has a message");
    }
    return 0;
}

void fuzz_make_seeds(void)
{
    const struct sample_file files[] = {EVERY_SAMPLE_FILE};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        fuzz_seed(files[i].content, files[i].size);
}
