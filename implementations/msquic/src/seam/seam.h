// What the adapter adds beneath MsQuic's public interface. All of it runs on one thread.
#pragma once

#define QUIC_API_ENABLE_PREVIEW_FEATURES 1

#include <stdbool.h>

#include "msquic.h"
#include "msquicp.h"

// execution.c

// Waits for events on MsQuic's queue, and lets it handle them.
void quicrig_handle_events(int queue, int timeout_ms);

// core.c

bool quicrig_is_handshake_confirmed(HQUIC connection);

// Keeps a client's port open after its last connection has gone.
void quicrig_keep_port(HQUIC connection);

struct quicrig_connection_facts {
    const char *controller;
    uint64_t peer_window;
    uint32_t congestion_window;
    uint64_t smoothed_rtt_us;
    uint32_t version;
    uint16_t largest_payload;
};

struct quicrig_connection_facts quicrig_facts_of(HQUIC connection);

// bypass.c

// Where MsQuic's datagrams go. It builds each one in the room that was last lent.
struct quicrig_outlet {
    void *context;
    // Gives null while the link is backed up.
    uint8_t *(*lend)(void *context, size_t *len);
    void (*commit)(void *context, const QUIC_ADDR *local, const QUIC_ADDR *peer, uint8_t ecn,
                   size_t len);
};

// Keeps MsQuic from opening sockets. It must come before the first registration.
void quicrig_bypass_enable(void);

// With null, MsQuic finds the link backed up.
void quicrig_bypass_set_outlet(const struct quicrig_outlet *outlet);

// Copies a datagram into the burst that is being collected.
void quicrig_bypass_collect(const QUIC_ADDR *local, const QUIC_ADDR *peer, uint8_t ecn,
                            const uint8_t *payload, size_t len);

// Hands the collected burst to MsQuic.
void quicrig_bypass_deliver(void);

// sockets.c

struct quicrig_socket_features {
    bool gso, gro, ecn;
};

struct quicrig_socket_counters {
    uint64_t rx_datagrams, rx_bytes, rx_calls;
    uint64_t tx_datagrams, tx_bytes, tx_calls, tx_dropped;
};

// Limits what MsQuic's own datapath may use. It must come before the first registration.
void quicrig_sockets_allow(struct quicrig_socket_features allowed);

// What it uses now. MsQuic gives up segmentation if the kernel refuses a send.
struct quicrig_socket_features quicrig_sockets_features(void);

struct quicrig_socket_counters quicrig_sockets_counters(void);

// A duplicate of the socket that MsQuic opened last, once; otherwise -1.
int quicrig_sockets_take_new(void);
