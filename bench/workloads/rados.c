/* Runs code all over Ceph's client library, which is large C++: it sets a client up and takes it
 * down, and never connects. Usage: rados TIMES */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    void *library = dlopen("librados.so.2", RTLD_NOW);
    if (!library || argc != 2) {
        fprintf(stderr, "%s\n", library ? "usage: rados TIMES" : dlerror());
        return 2;
    }
    int (*create)(void **client, const char *user) = dlsym(library, "rados_create");
    void (*shut_down)(void *client) = dlsym(library, "rados_shutdown");
    for (long times = atol(argv[1]); times > 0; times--) {
        void *client;
        if (create(&client, NULL) != 0)
            return 1;
        shut_down(client);
    }
    return 0;
}
