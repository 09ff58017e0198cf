/* Valgrind's client requests about blocks, whose numbers are part of its interface. At a request,
 * rax points at six words: the number, and the arguments that are listed here. */
#pragma once

enum client_request {
    CLIENT_ALLOCATE = 0x1301,      /* block, size */
    CLIENT_FREE = 0x1302,          /* block */
    CLIENT_DESTROY_POOL = 0x1304,  /* pool */
    CLIENT_POOL_ALLOCATE = 0x1305, /* pool, block, size */
    CLIENT_POOL_FREE = 0x1306,     /* pool, block */
    CLIENT_TRIM_POOL = 0x1307,     /* pool, and the start and size of the range that stays */
    CLIENT_POOL_MOVE = 0x1309,     /* pool, old block, new block, size */
    CLIENT_RESIZE = 0x130b,        /* block, old size, new size */
};

/* The name under which those blocks are shown. */
#define CLIENT_POOL_NAME "valgrind"
