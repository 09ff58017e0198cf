/* A function that can fail returns false and fills in an error; the command prints it, once.
 * A message is one line: the cause, then what to do about it. */
#pragma once

#include <stdbool.h>

struct error {
    char message[1024];
};

void error_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Puts "CONTEXT: " before the message. */
void error_add_context(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* One line on stderr, "PROGRAM: MESSAGE", in which the message stays text. */
void error_print(const char *program, const char *message);

/* For `return FAIL(error, "cannot read %s: %m", path);` */
#define FAIL(error, ...) (error_format(error, __VA_ARGS__), false)
