/* ngtcp2 as a tuned endpoint, on quicrig's public SDK alone. `quicrig stack new --tuned` writes
 * these same files as a start for another library, and "YOUR LIBRARY" marks what to change. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include <nghttp3/nghttp3.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_ossl.h>
#include <quicrig_endpoint.h>

/* YOUR LIBRARY: these three hold its state for the program, for a stream and for a connection. */

struct stack {
    quicrig_endpoint *endpoint;
    const quicrig_options *options;
    SSL_CTX *tls;
    FILE *keylog;
    uint8_t retry_secret[32];
    quicrig_path last_path;
    ngtcp2_path_storage last_converted;
};

struct stream {
    quicrig_stream name;
    int64_t id;
    TAILQ_ENTRY(stream) among_all, in_queue;
    /* It is in the queue `unsent`, or it waits for credit to get back there. */
    bool is_queued, is_blocked;
    /* A request's headers in HTTP/3, until the last of them has come. */
    nghttp3_rcbuf *path;
    bool is_get;
};

struct connection {
    struct stack *stack;
    quicrig_endpoint *endpoint;
    quicrig_connection name;
    ngtcp2_conn *quic;
    nghttp3_conn *http3;
    ngtcp2_crypto_ossl_ctx *tls;
    ngtcp2_crypto_conn_ref for_tls;
    FILE *qlog;
    /* `waiting` has the requests for which the server's limit has no room yet. */
    TAILQ_HEAD(, stream) all, waiting, unsent;
    enum { OPEN, CLOSING, CLOSED } state;
    ngtcp2_ccerr error;
    const char *cause;
    uint64_t forgotten_at;
    size_t unpaced_bytes;
    bool has_early_data, has_sent_finished;
};

static inline bool is_test(const struct stack *stack, const char *testcase)
{
    return strcmp(stack->options->testcase, testcase) == 0;
}

/* connection.c */
void *connect_to(void *stack, quicrig_connection name, const quicrig_dial *dial, uint64_t now);
struct connection *accept_from(struct stack *stack, const ngtcp2_path *path,
                               const ngtcp2_pkt_hd *header, const ngtcp2_cid *before_retry,
                               uint64_t now);
bool update_keys(void *connection, uint64_t now);
bool close_connection(void *connection, uint64_t now);
void fail(struct connection *connection, int error);
void free_connection(void *connection);

/* packets.c */
#define ID_LEN 8
ngtcp2_path *path_for_ngtcp2(const quicrig_path *path, ngtcp2_path_storage *storage);
void receive(void *stack, const quicrig_path *path, uint8_t *payload, size_t len, uint64_t now);
size_t transmit(void *stack, uint8_t *room, size_t capacity, quicrig_path *path,
                size_t *segment_len, uint64_t now);

/* streams.c */
void add_stream_callbacks(ngtcp2_callbacks *callbacks);
void open_stream(void *connection, quicrig_stream name);
void open_waiting_streams(struct connection *connection);
int obey(struct connection *connection, struct stream *stream, quicrig_answer answer);
void give_credit(struct connection *connection, int64_t id, size_t len);
void free_stream(struct connection *connection, struct stream *stream);
ngtcp2_ssize write_packet(ngtcp2_conn *quic, ngtcp2_path *path, ngtcp2_pkt_info *info,
                          uint8_t *room, size_t capacity, ngtcp2_tstamp now, void *connection);

/* http3.c. These two return 0 or an error of nghttp3's. */
int start_http3(struct connection *connection);
int send_in_http3(struct connection *connection, struct stream *stream);

/* tls.c */
bool start_tls(struct stack *stack);
bool begin_handshake(struct connection *connection, const quicrig_dial *dial);
void announce_handshake(struct connection *connection);
void end_tls(struct connection *connection);

/* protection.c */
void start_protection(bool has_aes_instructions);
const char *protection_for(uint16_t cipher_suite);
