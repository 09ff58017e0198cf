#include "os/remote_memory.h"

#include "wire/call_probe.h"

#include <sys/uio.h>

bool remote_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size}, remote = {(void *)(uintptr_t)address, size};
    return system_call_is_allowed(SYS_process_vm_readv) &&
           process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

bool remote_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec local = {(void *)bytes, size}, remote = {(void *)(uintptr_t)address, size};
    return system_call_is_allowed(SYS_process_vm_writev) &&
           process_vm_writev(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

bool remote_read_word(void *context, uint64_t address, uint64_t *value)
{
    struct remote_words *words = context;
    uint64_t offset = address % REMOTE_PAGE, page = address - offset;
    if (!page || offset % sizeof *value)
        return false;
    if (page != words->page_address && !remote_read(words->tid, page, words->page, REMOTE_PAGE))
        return false;
    words->page_address = page;
    *value = words->page[offset / sizeof *value];
    return true;
}
