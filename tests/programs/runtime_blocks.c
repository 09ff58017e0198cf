/* Makes the C library allocate for itself in each way that an argument names, or leaks through it
 * if the argument begins with "leak-". It frees all that is its own. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <grp.h>
#include <iconv.h>
#include <locale.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

static void *volatile kept;

static void nothing(void)
{
}

static void *work(void *quit)
{
    free(kept = malloc(10));
    if (quit)
        pthread_exit(NULL);
    return NULL;
}

static void use_stdio(void)
{
    printf("%s %d\n", "hello", getchar());
    char *line = NULL;
    size_t size = 0;
    FILE *file = fopen("/proc/self/stat", "r");
    if (getline(&line, &size, file) > 0)
        puts(line);
    free(line);
    fclose(file);
}

static void use_threads(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, i ? threads : NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void use_loader(void)
{
    kept = dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
    dlclose(dlopen("libstdc++.so.6", RTLD_NOW));
    if (!dlopen("absent.so", RTLD_NOW) && !dlsym(kept, "absent"))
        kept = dlerror();
    backtrace((void *[4]){0}, 4);
}

static void use_locale(void)
{
    setlocale(LC_ALL, "C.UTF-8");
    kept = strerror(2);
    kept = strerror(-5);
    mbstowcs((wchar_t[4]){0}, "é", 4);
    iconv_close(iconv_open("UTF-16", "ISO-8859-2"));
    time_t now = time(NULL);
    strftime((char[64]){0}, 64, "%c %Z", localtime(&now));
}

static void use_databases(void)
{
    kept = getpwuid(getuid());
    kept = getgrnam("root");
    struct addrinfo *found;
    if (getaddrinfo("127.0.0.1", "80", &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) == 0)
        freeaddrinfo(found);
}

static void use_registries(void)
{
    setenv("A_NEW_NAME", "value", 1);
    for (int i = 0; i < 100; i++) {
        atexit(nothing);
        pthread_atfork(nothing, NULL, NULL);
    }
}

static void leak_strdup(void)
{
    kept = strdup(program_invocation_name);
}

static void leak_fopen(void)
{
    kept = fopen("/dev/null", "r");
}

static void leak_getline(void)
{
    char *line = NULL;
    size_t size = 0;
    kept = getline(&line, &size, stdin) ? line : NULL;
}

static void leak_asprintf(void)
{
    char *text;
    kept = asprintf(&text, "%d", getpid()) > 0 ? text : NULL;
}

static void leak_opendir(void)
{
    kept = opendir("/");
}

static void leak_newlocale(void)
{
    kept = newlocale(LC_ALL_MASK, "C.UTF-8", NULL);
}

static void leak_iconv(void)
{
    kept = iconv_open("UTF-16", "ISO-8859-2");
}

static void leak_in_handler(void)
{
    atexit(leak_strdup);
}

static void *leak_and_end(void *unused)
{
    leak_strdup();
    return unused;
}

static void leak_in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, leak_and_end, NULL);
    pthread_join(thread, NULL);
}

/* In a network namespace of its own. glibc keeps the interfaces only if one has an IPv6 address. */
static struct addrinfo *look_up_with_interfaces(void)
{
    struct {
        struct in6_addr address;
        unsigned prefix, interface;
    } request = {{.s6_addr = {0xfd, [15] = 1}}, 64, 1};
    int control = socket(AF_INET6, SOCK_DGRAM, 0);
    struct addrinfo *found, hints = {.ai_flags = AI_NUMERICHOST | AI_ADDRCONFIG};
    if (ioctl(control, SIOCSIFADDR, &request) != 0 || getaddrinfo("::1", "80", &hints, &found) != 0)
        exit(1);
    return found;
}

static void use_interfaces(void)
{
    freeaddrinfo(look_up_with_interfaces());
}

static void leak_addresses(void)
{
    look_up_with_interfaces();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {
        {"stdio", use_stdio},
        {"threads", use_threads},
        {"loader", use_loader},
        {"locale", use_locale},
        {"databases", use_databases},
        {"registries", use_registries},
        {"interfaces", use_interfaces},
        {"leak-addresses", leak_addresses},
        {"leak-strdup", leak_strdup},
        {"leak-fopen", leak_fopen},
        {"leak-getline", leak_getline},
        {"leak-asprintf", leak_asprintf},
        {"leak-opendir", leak_opendir},
        {"leak-newlocale", leak_newlocale},
        {"leak-iconv", leak_iconv},
        {"leak-in-handler", leak_in_handler},
        {"leak-in-thread", leak_in_thread},
    };
    for (int i = 1; i < argc; i++)
        for (size_t step = 0; step < sizeof steps / sizeof *steps; step++)
            if (strcmp(argv[i], steps[step].name) == 0)
                steps[step].run();
    return 0;
}
