// build:
// expect: allocs=13 bytes=1300 leaked=100 via=main
// Makes glibc load modules for iconv and for user names, and unload the first kind by itself.
#define _GNU_SOURCE
#include <iconv.h>
#include <nss.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

int main(void)
{
    const char *encodings[] = {"UTF-16", "UTF-32", "UTF-7", "KOI8-R", "CP1252", "ISO-8859-2"};
    for (int i = 0; i < 12; i++) {
        iconv_t converter = iconv_open(encodings[i % 6], "UTF-8");
        if ((intptr_t)converter == -1)
            return 1;
        free(marked_site(100));
        iconv_close(converter);
    }
    __nss_configure_lookup("passwd", "compat");
    struct passwd *user = getpwuid(0);
    printf("user 0: %s\n", user ? user->pw_name : "unknown");
    marked_site(100);
}
