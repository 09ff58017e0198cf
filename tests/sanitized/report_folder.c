/* Linked into the sanitized commands. Their reports go to files, which scripts/sanitize.sh looks
 * for: a test that expects a command to fail would pass over them. */

const char *address_options(void) __asm__("__asan_default_options");
const char *address_options(void)
{
    return "log_path='" REPORT_FOLDER "/report'";
}

const char *undefined_options(void) __asm__("__ubsan_default_options");
const char *undefined_options(void)
{
    return "print_stacktrace=1:log_path='" REPORT_FOLDER "/report'";
}
