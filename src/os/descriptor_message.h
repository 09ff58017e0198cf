/* Messages on a Unix socket that carry a descriptor. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Never waits. `file` may be -1. */
void descriptor_message_send(int socket, const void *body, size_t size, int file);

/* Like recv. Sets `file`, to -1 if none came. */
ssize_t descriptor_message_receive(int socket, void *body, size_t size, int *file);
