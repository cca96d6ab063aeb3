/* A whole tuned endpoint around your QUIC library.
 *
 * You fill in a quicrig_stack and call quicrig_main(). The SDK reads the environment, opens the
 * datapath, runs the loop and every workload, and writes the report. It calls your table to make
 * connections and to move packets, and you call quicrig_on_*() when something happens.
 *
 * All of it runs on one thread. No quicrig_*() function calls your table, so each may be called
 * from anywhere, your library's callbacks included. A mistake in using them ends the program with
 * a message that names it. Times are nanoseconds since the start, and never go back. */
#ifndef QUICRIG_ENDPOINT_H
#define QUICRIG_ENDPOINT_H

#include "quicrig_datapath.h"

#ifdef __cplusplus
extern "C" {
#endif

#define QUICRIG_ENDPOINT_VERSION 1
#define QUICRIG_NEVER UINT64_MAX

typedef struct quicrig_endpoint quicrig_endpoint;
/* Neither is ever 0. */
typedef uint64_t quicrig_connection;
typedef uint64_t quicrig_stream;

/* What the test wants. It lasts as long as the program. A text that does not apply is NULL. */
typedef struct {
    const char *testcase;           /* Upstream's TESTCASE, or "perf". */
    const char *alpn;               /* The only one to offer or accept. */
    const char *congestion_control; /* "cubic", "reno" or "bbr". */
    const char *certificate_file, *key_file, *authority_file;
    const char *keylog_file, *qlog_dir;
    uint64_t window_bytes; /* For a connection, and for each stream. */
    uint64_t max_streams;  /* How many a client may have open. */
    uint64_t idle_timeout_ns;
    size_t max_payload[2];        /* What fits the link, over IPv4 and over IPv6. */
    quicrig_address preferred[2]; /* For a server to announce, likewise, unless the port is 0. */
    uint16_t cipher_suite;        /* The only one to use, by its number in TLS, or 0 for any. */
    bool is_server;
    bool is_http3;
    bool marks_ecn;
    bool has_aes_instructions;
    bool offers_only_x25519; /* Then every client costs a server the same key exchange. */
} quicrig_options;

/* The library's own choices, which each result records. */
typedef struct {
    const char *bbr_version, *pacing;
    uint64_t largest_window_bytes;
    uint32_t initial_window_packets, initial_rtt_ms;
    bool has_ack_frequency, probes_mtu;
} quicrig_knobs;

typedef struct {
    const char *host; /* The name that the server's certificate must bear. */
    quicrig_path path;
    const uint8_t *ticket; /* The session to resume, from quicrig_on_ticket(), or NULL. */
    size_t ticket_len;
} quicrig_dial;

/* `stack` is what `start` returned, and `context` is a connection's. */
typedef struct {
    uint32_t version; /* QUICRIG_ENDPOINT_VERSION */

    /* Optional. False makes the test `unsupported`. */
    bool (*supports)(const quicrig_options *options);
    /* Optional. */
    void (*describe)(const quicrig_options *options, quicrig_knobs *knobs);
    /* Returns your state, or NULL after printing why there is none. */
    void *(*start)(quicrig_endpoint *endpoint, const quicrig_options *options);

    /* A client's. Returns the connection's context, or NULL after printing why there is none. It
     * must verify the server against `authority_file`. Many connections may share one path. */
    void *(*connect)(void *stack, quicrig_connection connection, const quicrig_dial *dial,
                     uint64_t now);
    /* A client's. Sends a request on a new stream, as soon as the peer's limit allows. */
    void (*open)(void *context, quicrig_stream stream);
    /* A client's, the first one optional. After false, each is called again later. */
    bool (*update_keys)(void *context, uint64_t now);
    bool (*close)(void *context, uint64_t now);

    /* The payload may be decrypted in place, and is gone on return. */
    void (*receive)(void *stack, const quicrig_path *path, uint8_t *payload, size_t len,
                    uint64_t now);
    /* Optional. It follows each burst of datagrams, and each batch of the client's calls. */
    void (*advance)(void *stack, uint64_t now);
    /* Writes datagrams for one path into `room`, and returns their length, or 0 if there are none.
     * If there are several, it sets `segment_len` to the length of all but the last. */
    size_t (*transmit)(void *stack, uint8_t *room, size_t capacity, quicrig_path *path,
                       size_t *segment_len, uint64_t now);
    /* Optional, for timers that quicrig_settle() has not been told of. */
    uint64_t (*deadline)(void *stack, uint64_t now);
    /* Optional. Called at the end with each connection that is left, to close its logs. */
    void (*abandon)(void *context);
    /* Optional. Tells a connection's state, for the time series of a shaped link. */
    void (*congestion)(void *context, uint64_t *window_bytes, uint64_t *smoothed_rtt_ns);
} quicrig_stack;

/* Returns the program's exit status. */
int quicrig_main(const quicrig_stack *stack);

/* Connections */

typedef struct {
    const char *cipher_code; /* The name of what encrypts the packets, or NULL. */
    const uint8_t *alpn;
    size_t alpn_len;
    uint64_t peer_window_bytes; /* The peer's initial_max_data, or 0 if it is unknown. */
    uint16_t cipher_suite;
    bool is_resumed;
} quicrig_handshake;

/* Names a connection that a server has accepted, or returns 0 if it has too many. */
quicrig_connection quicrig_accept(quicrig_endpoint *endpoint, void *context);
/* A client may send requests in 0-RTT. Only the test case "zerortt" wants that. */
void quicrig_on_early_data(quicrig_endpoint *endpoint, quicrig_connection connection);
void quicrig_on_established(quicrig_endpoint *endpoint, quicrig_connection connection,
                            const quicrig_handshake *handshake);
/* Takes a client's newest session ticket, in any form that you can resume from. */
void quicrig_on_ticket(quicrig_endpoint *endpoint, const uint8_t *ticket, size_t len);
/* The library has accepted a Version Negotiation packet, and given up its version. */
void quicrig_on_version_refused(quicrig_endpoint *endpoint, quicrig_connection connection);
/* The connection is over, and a close of your own has been written. Its name is void afterwards.
 * `own_error` is the transport error with which your library closed it, or 0. */
void quicrig_on_closed(quicrig_endpoint *endpoint, quicrig_connection connection,
                       uint64_t own_error, const char *cause);
/* Adds to the report's count of packets that the library took for lost. */
void quicrig_count_lost(uint64_t packets);

/* Streams. Only the bidirectional ones that a client opens concern the SDK. */

/* A server's answer to an event. After QUICRIG_SEND, quicrig_unsent() has the response. */
typedef enum { QUICRIG_NOTHING, QUICRIG_SEND, QUICRIG_RESET } quicrig_answer;

typedef struct {
    /* The next piece of the body. Every piece stays valid until the stream is freed. */
    const uint8_t *bytes;
    size_t len;
    bool is_last; /* The stream ends with this piece, which may be empty. */
    /* For HTTP/3's headers: a client's GET, or a server's status. */
    uint16_t status;
    const char *authority, *path;
    uint64_t reset_code; /* After QUICRIG_RESET. */
} quicrig_message;

/* Names a stream that a client has opened on a server. */
quicrig_stream quicrig_accept_stream(quicrig_endpoint *endpoint);
/* The next bytes, which in HTTP/3 are those of the body. */
quicrig_answer quicrig_on_data(quicrig_endpoint *endpoint, quicrig_stream stream,
                               const uint8_t *bytes, size_t len, bool fin);
quicrig_answer quicrig_on_reset(quicrig_endpoint *endpoint, quicrig_stream stream);
/* HTTP/3's headers. For any method but GET, give an empty path. */
quicrig_answer quicrig_on_request(quicrig_endpoint *endpoint, quicrig_stream stream,
                                  const uint8_t *path, size_t len);
void quicrig_on_status(quicrig_endpoint *endpoint, quicrig_stream stream, uint16_t status);

quicrig_message quicrig_unsent(quicrig_endpoint *endpoint, quicrig_stream stream);
/* Your library has taken this much of the piece. */
void quicrig_sent(quicrig_endpoint *endpoint, quicrig_stream stream, size_t len);
/* Starts the body again, after the server has rejected 0-RTT. */
void quicrig_rewind(quicrig_endpoint *endpoint, quicrig_stream stream);
/* Once for each stream, on either side. */
void quicrig_free_stream(quicrig_endpoint *endpoint, quicrig_stream stream);

/* For a library that knows only single connections. One with an engine needs none of these. */

/* Lets quicrig_find() find the connection by this ID, until it has closed. */
void quicrig_route(quicrig_endpoint *endpoint, quicrig_connection connection, const uint8_t *id,
                   size_t len);
/* Returns the context of a datagram's connection, or NULL. */
void *quicrig_find(quicrig_endpoint *endpoint, const uint8_t *id, size_t len);
/* For `transmit`: the context of a connection that may have work, or NULL. That is one that is new,
 * was found or was given a command, or whose timer has come. It stays until it settles or closes. */
void *quicrig_next_sender(quicrig_endpoint *endpoint);
/* That connection has nothing more to send, and has its next timer then. */
void quicrig_settle(quicrig_endpoint *endpoint, uint64_t timer);
/* Sends a datagram that belongs to no connection, such as a Retry. */
void quicrig_reply(quicrig_endpoint *endpoint, const quicrig_path *path, const uint8_t *datagram,
                   size_t len);

#ifdef __cplusplus
}
#endif
#endif
