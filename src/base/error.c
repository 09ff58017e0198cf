#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void error_format(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void error_add_context(struct error *error, const char *format, ...)
{
    struct error cause = *error, context;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context.message, sizeof context.message, format, arguments);
    va_end(arguments);
    error_format(error, "%s: %s", context.message, cause.message);
}

void error_print(const char *program, const char *message)
{
    char *printable = text_printable(message, "");
    fprintf(stderr, "%s: %s\n", program, printable);
    free(printable);
}
