/* Passes whole AVX vectors to a counted function. Where glibc was built for x86-64-v3, any of its
 * functions may clear their upper halves, and this _dl_find_object stands in for those. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define WITH_AVX __attribute__((noipa, target("avx")))

typedef double vector __attribute__((vector_size(32)));

WITH_AVX int _dl_find_object(void *address, struct dl_find_object *result)
{
    static __typeof__(_dl_find_object) *real;
    real = real ? real : dlsym(RTLD_NEXT, "_dl_find_object");
    __builtin_ia32_vzeroupper();
    return real(address, result);
}

WITH_AVX static double c_sum(vector values)
{
    return values[0] + values[1] + values[2] + values[3];
}

WITH_AVX int main(void)
{
    printf("%g\n", c_sum((vector){1, 20, 300, 4000}));
}
