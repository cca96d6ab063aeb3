/* Bursts of UDP datagrams over kernel sockets, AF_XDP or DPDK, in buffers that the backend lends.
 *
 * One thread uses a datapath. A call that returns an int returns -1 on failure, and
 * quicrig_error() then says why. */
#ifndef QUICRIG_DATAPATH_H
#define QUICRIG_DATAPATH_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct quicrig_datapath quicrig_datapath;

typedef struct {
    uint8_t ip[16]; /* An IPv4 address is in its IPv6-mapped form. */
    uint16_t port;  /* In the host's byte order. */
} quicrig_address;

/* The two ends of a datagram, seen from this host, and the ECN bits of its IP header. */
typedef struct {
    quicrig_address local, peer;
    uint8_t ecn;
} quicrig_path;

/* Totals since the datapath was opened. A call is a system call or a driver's burst. */
typedef struct {
    uint64_t rx_datagrams, rx_bytes, rx_calls, rx_dropped;
    uint64_t tx_datagrams, tx_bytes, tx_calls, tx_dropped;
} quicrig_counters;

/* The payload may be decrypted in place, and is gone on return. No call on the datapath succeeds
 * from in here: answer once quicrig_receive() has returned. */
typedef void quicrig_deliver(void *context, const quicrig_path *path, uint8_t *payload, size_t len);

/* Opens the backend that the QUICRIG_* variables of the environment describe, or returns NULL.
 * DPDK can be opened once in a process. */
quicrig_datapath *quicrig_open(void);
void quicrig_close(quicrig_datapath *datapath);

/* This thread's last failure, valid until its next. */
const char *quicrig_error(void);
/* What to exit with after that failure: 69 if the host lacks what was asked for, otherwise 1. */
int quicrig_exit_status(void);

/* Starts receiving on a UDP port, or on a free one for 0, and returns the port. */
int quicrig_listen(quicrig_datapath *datapath, uint16_t port);
/* Sets path->local.ip to the address from which path->peer is reached. */
int quicrig_choose_source(quicrig_datapath *datapath, quicrig_path *path);
/* The largest payload that fits the link. */
size_t quicrig_max_payload(const quicrig_datapath *datapath, bool ipv6);

/* Delivers one burst without blocking, and returns the number of datagrams. */
int quicrig_receive(quicrig_datapath *datapath, quicrig_deliver *deliver, void *context);
/* Lends room for at least one datagram of full size, or returns NULL while the link is backed up.
 * The room is valid until the next call on the datapath. */
uint8_t *quicrig_lend(quicrig_datapath *datapath, size_t *capacity);
/* Queues `len` bytes of the room last lent, to be cut into datagrams of `segment_len` bytes. */
int quicrig_commit(quicrig_datapath *datapath, const quicrig_path *path, size_t len,
                   size_t segment_len);
/* Sends what is queued. */
int quicrig_flush(quicrig_datapath *datapath);
/* Returns when the time has passed or a datagram may have arrived; possibly sooner. */
int quicrig_wait(quicrig_datapath *datapath, uint64_t timeout_ns);

/* Calls `visit` with each setting that is really in force, for the report's `effective`. */
int quicrig_effective(quicrig_datapath *datapath,
                      void (*visit)(void *context, const char *name, const char *value),
                      void *context);
int quicrig_count(quicrig_datapath *datapath, quicrig_counters *counters);

/* For a library that calls DPDK by itself, in place of all the above: a started port with queue 0
 * in each direction. It stays open until the process ends. */
typedef struct {
    struct rte_mempool *pool;
    uint16_t id;
    uint8_t mac[6];
    bool has_hugepages;
} quicrig_dpdk_port;

/* Starts DPDK as the variables describe, and returns when the link is up. */
int quicrig_open_dpdk_port(quicrig_dpdk_port *port);

static inline quicrig_address quicrig_from_sockaddr(const struct sockaddr *from)
{
    quicrig_address address = {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}, 0};
    if (from->sa_family == AF_INET6) {
        memcpy(address.ip, &((const struct sockaddr_in6 *)from)->sin6_addr, 16);
        address.port = ntohs(((const struct sockaddr_in6 *)from)->sin6_port);
    } else {
        memcpy(address.ip + 12, &((const struct sockaddr_in *)from)->sin_addr, 4);
        address.port = ntohs(((const struct sockaddr_in *)from)->sin_port);
    }
    return address;
}

static inline struct sockaddr_storage quicrig_to_sockaddr(const quicrig_address *from)
{
    union {
        struct sockaddr_storage any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } to;
    struct in6_addr ip;
    memset(&to, 0, sizeof to);
    memcpy(&ip, from->ip, 16);
    if (IN6_IS_ADDR_V4MAPPED(&ip)) {
        to.v4.sin_family = AF_INET;
        to.v4.sin_port = htons(from->port);
        memcpy(&to.v4.sin_addr, from->ip + 12, 4);
    } else {
        to.v6.sin6_family = AF_INET6;
        to.v6.sin6_port = htons(from->port);
        to.v6.sin6_addr = ip;
    }
    return to.any;
}

#ifdef __cplusplus
}
#endif
#endif
