/* Writes a profile in gperftools' format, and as a .cairn beside that. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#include <stdio.h>

enum file_kind { FILE_OF_CPU, FILE_OF_HEAP };

/* Adds those that concern the kind; `notes` has a bit for each enum mail_note. */
void files_add_notes(struct profile *profile, enum file_kind kind, uint32_t notes);

bool files_print(const struct profile *profile, enum file_kind kind, FILE *stream,
                 struct error *error);
bool files_write(const struct profile *profile, enum file_kind kind, const char *path,
                 struct error *error);
void files_remove(const char *path);

/* The name of the .cairn, which the caller frees. */
char *files_name_beside(const char *path);

/* A device or a FIFO, which is written only once and has nothing beside it. */
bool files_is_stream(const char *path);
