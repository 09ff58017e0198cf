/* Linked into the sanitized commands. Their reports go to files, which scripts/sanitize.sh looks
 * for: a test that expects a command to fail would pass over them. */

const char *address_options(void) __asm__("__asan_default_options");
const char *address_options(void)
{
    return "print_suppressions=0:log_path='" REPORT_FOLDER "/report'";
}

const char *undefined_options(void) __asm__("__ubsan_default_options");
const char *undefined_options(void)
{
    return "print_stacktrace=1:log_path='" REPORT_FOLDER "/report'";
}

/* ncurses keeps a record for the life of the process. */
const char *kept_blocks(void) __asm__("__lsan_default_suppressions");
const char *kept_blocks(void)
{
    return "leak:libtinfo.so\n";
}
