/* The memory that libmicrohttpd gives each connection. The benchmarks' bare handler takes the same.
 *
 * The library clears all of it after every request, so a large pool slows small requests. But a read takes in at most
 * half of it, and with reads of 64 KiB a large upload falls behind its sender. Before 1.0 the library lets the buffer
 * grow, read by read, until it has room for the increment, which gives large reads from a small pool. */
#ifndef DAEMON_HTTP_POOL_H
#define DAEMON_HTTP_POOL_H

#include <microhttpd.h>

#if MHD_VERSION < 0x01000000
#define POOL_BYTES ((size_t)128 << 10)
#define POOL_INCREMENT_BYTES ((size_t)112 << 10)
#else
#define POOL_BYTES ((size_t)192 << 10)
#define POOL_INCREMENT_BYTES ((size_t)0) /* for the default */
#endif

#endif
