/* A small file of each foreign format, with most of the format's features. */
#pragma once

#include "format/import/import.h"

#include <stdint.h>

#define FOLDED_SAMPLE "main;parse;grow 70\nmain;parse 5\n# a comment\nmain;f(int, char) 25\n"

#define MASSIF_SNAPSHOT(number, time, heap, tree)                                         \
    "#-----------\nsnapshot=" #number "\n#-----------\ntime=" #time "\nmem_heap_B=" #heap \
    "\nmem_heap_extra_B=8\nmem_stacks_B=0\nheap_tree=" #tree "\n"

#define MASSIF_HEADER "desc: (none)\ncmd: ./shop -n 3\ntime_unit: ms\n"

// clang-format off
#define MASSIF_SAMPLE                                                                \
    MASSIF_HEADER                                                                    \
    MASSIF_SNAPSHOT(0, 0, 0, empty)                                                  \
    MASSIF_SNAPSHOT(1, 10, 300, detailed)                                            \
    "n1: 300 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n"      \
    " n0: 300 0x401000: main (shop.c:5)\n"                                           \
    MASSIF_SNAPSHOT(2, 40, 9000, peak)                                               \
    "n3: 9000 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n"     \
    " n2: 8650 0x4011A2: void cart::grow<int>(int) const (cart.h:31)\n"              \
    "  n0: 8000 0x401320: main::{lambda()#1}::operator()() (shop.c:9)\n"             \
    "  n0: 650 0x4A0000: ?\?\? (in /opt/lib (old)/libx.so)\n"                        \
    " n0: 300 0x401000: main (shop.c:5)\n"                                           \
    " n0: 50 in 2 places, all below massif's threshold (1.00%)\n"                    \
    MASSIF_SNAPSHOT(3, 50, 20, empty)

#define CALLGRIND_SAMPLE                                                             \
    "# callgrind format\nversion: 1\ncreator: callgrind-3.19.0\npid: 7\ncmd: ./shop\n" \
    "part: 1\npositions: instr line\nevents: Ir Dr\nsummary: 100 9\n"                \
    "ob=(1) /opt/shop\nfl=(1) shop.c\nfn=(1) main\n0x10 5 10 1\n"                    \
    "jcnd=1/2 +4 *\n* *\njfi=(2) inline.h\njump=1 +8 3\n* *\n"                       \
    "fi=(2)\n+4 -2 5\nfe=(1)\n"                                                      \
    "cfn=(2) even(int)\ncalls=2 0x80 20\n+4 7 85 8\n"                                \
    "fn=(2)\n0x80 20 30 8\ncfn=(3) odd(int)\ncalls=3 0xa0 30\n* +1 55\n"             \
    "fn=(3)\n0xa0 30 25\ncfn=(4) even(int)'2\ncalls=4 0x80 20\n* +1 30\n"            \
    "fn=(4)\n0x80 20 20\ncob=(2) /lib/libc.so.6\ncfi=(3) ?\?\?\n"                    \
    "cfn=(5) 0x0000000000001a2b\ncalls=1 0x1a2b 0\n* +2 10\n"                        \
    "ob=(2)\nfl=(3)\nfn=(5)\n0x1a2b 0 10\ntotals: 100 9\n"                           \
    "part: 2\nthread: 2\npositions: line\nevents: Dw Ir\n"                           \
    "ob=(1)\nfl=(1)\nfn=(6) work\n40 3 4\ntotals: 3 4\n"

#define HEAP_SAMPLE                                                                  \
    "heap profile:      3:     9000 [    12:    20480] @ heapprofile\n"              \
    "     2:     8192 [     4:    16384] @ 0x004011a2 0x00401320\n"                  \
    "     1:      808 [     8:     4096] @ 0x00401250 0x00401334\n"                  \
    "\nMAPPED_LIBRARIES:\n"                                                          \
    "00401000-00402000 r-xp 00001000 08:01 5150 /nonexistent/shop\n"

#define JEMALLOC_SAMPLE                                                              \
    "heap_v2/1024\n  t*: 3: 2176 [4: 3200]\n  t0: 1: 1024 [2: 2048]\n"               \
    "  t3: 2: 1152 [2: 1152] pool worker\n"                                          \
    "@ 0x7f0000000020 0x4011a2 0x401320\n  t*: 2: 2048 [3: 3072]\n"                  \
    "  t0: 1: 1024 [2: 2048]\n  t3: 1: 1024 [1: 1024]\n"                             \
    "@ 0x7f0000000020 0x401250\n  t*: 1: 128 [1: 128]\n  t3: 1: 128 [1: 128]\n"      \
    "\nMAPPED_LIBRARIES:\n"                                                          \
    "00401000-00402000 r-xp 00001000 08:01 5150 /nonexistent/shop\n"                 \
    "7f0000000000-7f0000001000 r-xp 00001000 08:01 7 /nonexistent/libjemalloc.so.2\n"

#define SYMBOLIZED_SAMPLE                                                            \
    "--- symbol\nbinary=./shop\n0x10 prof_backtrace\n0x1f malloc\n"                  \
    "0x2f cart::add(int)<0000000000001100>--cart::operator--(int)\n0x3f main\n"      \
    "---\n--- heap\nheap_v2/1\n  t*: 1: 8 [0: 0]\n"                                  \
    "@ 0x10 0x20 0x30 0x40\n  t*: 1: 8 [0: 0]\n"

#define HEAPTRACK_SAMPLE                                                             \
    "v 10400 3\nX ./shop -n 3\nI 1000 5e26b9\nS leak:grow\ns 9 /opt/shop\n"          \
    "s 4 main\ns 6 shop.c\ns 9 grow(int)\ns 4 push\n"                                \
    "i 401320 1 2 3 5\ni 4011a2 1 5 3 1f 4 3 10\ni 401250 1\n"                       \
    "t 1 0\nt 2 1\nt 3 1\na 64 2\na 3e8 3\n"                                         \
    "+ 0\n+ 0\nc a\nR 10\n+ 1\n- 1\n- 0\nc 14\nR 8\n+ 0\n+ 0\nc 15\n"                \
    "\n# strings: 5\n# ips: 3\n"

#define PERF_SAMPLE                                                                  \
    "# ========\n# captured on    : today\n#\n"                                      \
    "shop 7/7 [001] 100.000000: PERF_RECORD_COMM exec: shop:7/7\n"                   \
    "shop 7/7 [001] 100.000000:    1000000 cpu-clock:ppp: \n"                        \
    "\tffffffff8187cfb8 clear_page+0x8 ([kernel.kallsyms])\n"                        \
    "\t            116a push+0x11\n  shop.c:31 (inlined)\n"                          \
    "\t            116a grow(int)+0x11 (/opt/shop (deleted))\n  shop.c:16\n"         \
    "\t            1320 main+0x20 (/opt/shop)\n  shop[1320]\n\n"                     \
    "pool 1 7/8 [000] 100.010000:          3 page-faults:u: \n"                      \
    "\t            1250 [unknown] (/opt/shop)\n\n"                                   \
    "pool 1 7/8 [000] 100.020000:    1000500 cpu-clock:ppp: \n"                      \
    "\t    7fcfd6ef3217 [unknown] ([unknown])\n"

static const struct {
    uint64_t words[17];
    char maps[64];
} cpu_sample = {
    {0, 3, 0, 10000, 0,  7, 2, 0x4011a2, 0x401320,  3, 3, 0x401250, 0x4011a3, 0x401320,  0, 1, 0},
    "00401000-00402000 r-xp 00001000 08:01 5150 /nonexistent/shop\n\n\n\n",
};

#define PPROF_SAMPLE                                                                 \
    "\x0a\x04\x08\x01\x10\x02"                          /* type cpu, nanoseconds */  \
    "\x12\x08\x0a\x02\x02\x01\x12\x02\xdc\x0b"          /* 1,500 in 1, 2 */          \
    "\x12\x0b\x08\x01\x10\xdc\x0b\x1a\x04\x08\x05\x10\x06" /* and in 1, labelled */  \
    "\x1a\x08\x08\x01\x10\x10\x18\x40\x28\x06"          /* a mapping */              \
    "\x22\x10\x08\x01\x10\x01\x22\x04\x08\x02\x10\x09\x22\x04\x08\x01\x10\x05"       \
    "\x22\x06\x08\x02\x10\x01\x18\x20"                  /* an address alone */       \
    "\x2a\x04\x08\x01\x10\x03" "\x2a\x04\x08\x02\x18\x04"                            \
    "\x32\x00" "\x32\x03" "cpu" "\x32\x0b" "nanoseconds" "\x32\x04" "main"           \
    "\x32\x08" "_Z4growi" "\x32\x05" "route" "\x32\x07" "/absent"
// clang-format on

struct sample_file {
    const void *content;
    size_t size;
};

#define SAMPLE_FILE(text) ((struct sample_file){text, sizeof(text) - 1})
#define CPU_SAMPLE_FILE ((struct sample_file){&cpu_sample, sizeof cpu_sample})

/* One of each format, for an array. */
#define EVERY_SAMPLE_FILE                                                                  \
    SAMPLE_FILE(FOLDED_SAMPLE), SAMPLE_FILE(MASSIF_SAMPLE), SAMPLE_FILE(CALLGRIND_SAMPLE), \
        SAMPLE_FILE(HEAP_SAMPLE), SAMPLE_FILE(PPROF_SAMPLE), CPU_SAMPLE_FILE,              \
        SAMPLE_FILE(JEMALLOC_SAMPLE), SAMPLE_FILE(SYMBOLIZED_SAMPLE),                      \
        SAMPLE_FILE(HEAPTRACK_SAMPLE), SAMPLE_FILE(PERF_SAMPLE)

static inline bool import_file(struct profile *profile, struct sample_file file,
                               struct error *error)
{
    return profile_import(profile, file.content, file.size, &(struct import_options){0}, error);
}
