// Destroys and deletes mimalloc's heaps. The peak is that of one round, and 3,000 bytes stay.
#include <mimalloc.h>
#include <pthread.h>

static void *volatile block;

// 1,003 blocks, of 41,005,100 bytes. Those that are aligned start inside their slots.
__attribute__((noinline, noipa)) static void fill(mi_heap_t *heap)
{
    for (int i = 0; i < 500; i++) {
        block = mi_heap_malloc(heap, 1000);
        block = mi_heap_malloc_aligned(heap, 1000, 256);
    }
    block = mi_heap_malloc_aligned(heap, 5000, 65536);
    block = mi_heap_recalloc_aligned_at(heap, NULL, 10, 10, 64, 8);
    if (((size_t)block + 8) % 64)
        __builtin_trap();
    block = mi_heap_malloc(heap, 40000000);
}

// The blocks of a heap that is deleted live on.
__attribute__((noinline, noipa)) static void *outlive(void *unused)
{
    mi_heap_t *heap = mi_heap_new();
    block = mi_heap_malloc(heap, 3000);
    block = mi_heap_malloc(heap, 200);
    mi_heap_delete(heap);
    mi_free(block);
    block = mi_heap_new(); // goes with its thread
    return unused;
}

int main(void)
{
    for (int round = 0; round < 3; round++) {
        mi_heap_t *heap = mi_heap_new();
        fill(heap);
        mi_heap_destroy(heap);
    }
    mi_free(mi_realpath("/", NULL));
    pthread_t thread;
    pthread_create(&thread, NULL, outlive, NULL);
    pthread_join(thread, NULL);
}
