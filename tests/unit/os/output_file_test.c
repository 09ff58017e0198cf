#include "os/output_file.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_refused(const char *path, const char *cause)
{
    struct error error;
    assert_false(output_file_check(path, &error));
    if (!strstr(error.message, cause))
        fail_msg("'%s' is not in: %s", cause, error.message);
}

TEST(the_early_check_finds_bad_places_and_leaves_nothing)
{
    char folder[] = "/tmp/cairn-output-XXXXXX";
    struct error error;
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_int_equal(symlink("gone/file", "dangling"), 0);
    assert_int_equal(symlink("loop", "loop"), 0);

    assert_true(output_file_check("new", &error));
    assert_true(output_file_check("fifo", &error));
    assert_true(output_file_check("/dev/null", &error));
    assert_true(output_file_check_folder(".", &error));
    assert_false(output_file_check_folder("gone", &error));
    assert_refused("", "No such file");
    assert_refused(".", "names a folder");
    assert_refused("new/", "names a folder");
    assert_refused("gone/file", "cannot create a file in gone");
    assert_refused("dangling", "gone: No such file");
    assert_refused("loop", "symbolic links");
    assert_refused("fifo/file", "Not a directory");
    assert_int_equal(chmod("fifo", 0400), 0);
    if (geteuid() != 0)
        assert_refused("fifo", "Permission denied");

    assert_int_equal(unlink("fifo") | unlink("dangling") | unlink("loop"), 0);
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_early_check_finds_bad_places_and_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
