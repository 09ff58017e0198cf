#include "format/import/import.h"

#include "profile/file.h"

bool profile_load(struct profile *profile, const char *path, const struct import_options *options,
                  struct error *error)
{
    (void)options;
    return profile_read(profile, path, error);
}
