#include "patch/capstone_library.h"

#include <dlfcn.h>

#define TEXT_OF(number) #number
#define LIBRARY(version) "libcapstone.so." TEXT_OF(version)

const struct capstone_library *capstone_load(void)
{
    static struct capstone_library library;
    void *handle = library.open ? NULL : dlopen(LIBRARY(CS_API_MAJOR), RTLD_LAZY);
    if (handle)
        library = (struct capstone_library){
            dlsym(handle, "cs_open"),        dlsym(handle, "cs_option"), dlsym(handle, "cs_malloc"),
            dlsym(handle, "cs_disasm_iter"), dlsym(handle, "cs_free"),   dlsym(handle, "cs_close")};
    return library.open && library.set && library.make && library.next && library.release &&
                   library.close
               ? &library
               : NULL;
}
