/* TLS, by OpenSSL. YOUR LIBRARY: give its TLS the certificates, the ALPN, the key log and tickets.
 */
#include <openssl/err.h>

#include "adapter.h"

/* A ticket holds the server's transport parameters for 0-RTT, and then OpenSSL's session. */
struct ticket {
    uint16_t parameters_len;
    uint8_t parameters[254];
    uint8_t session[];
};

static struct connection *connection_of(const SSL *ssl)
{
    return ((ngtcp2_crypto_conn_ref *)SSL_get_app_data(ssl))->user_data;
}

static ngtcp2_conn *quic_of(ngtcp2_crypto_conn_ref *reference)
{
    return ((struct connection *)reference->user_data)->quic;
}

static void log_key(const SSL *ssl, const char *line)
{
    FILE *keylog = connection_of(ssl)->stack->keylog;
    fprintf(keylog, "%s\n", line);
    fflush(keylog);
}

static int select_alpn(SSL *ssl, const uint8_t **chosen, uint8_t *chosen_len, const uint8_t *offers,
                       unsigned offers_len, void *context)
{
    const char *alpn = ((struct stack *)context)->options->alpn;
    for (unsigned at = 0; at < offers_len; at += 1 + offers[at]) {
        if (offers[at] == strlen(alpn) && memcmp(offers + at + 1, alpn, offers[at]) == 0) {
            *chosen = offers + at + 1, *chosen_len = offers[at];
            return SSL_TLSEXT_ERR_OK;
        }
    }
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int keep_ticket(SSL *ssl, SSL_SESSION *session)
{
    struct connection *connection = connection_of(ssl);
    size_t len = sizeof(struct ticket) + i2d_SSL_SESSION(session, NULL);
    struct ticket *ticket = calloc(1, len);
    uint8_t *next = ticket->session;
    ngtcp2_ssize parameters_len = ngtcp2_conn_encode_0rtt_transport_params(
        connection->quic, ticket->parameters, sizeof ticket->parameters);
    ticket->parameters_len = parameters_len;
    if (parameters_len > 0 && i2d_SSL_SESSION(session, &next) > 0)
        quicrig_on_ticket(connection->endpoint, (uint8_t *)ticket, len);
    free(ticket);
    /* The session stays OpenSSL's. */
    return 0;
}

static bool prepare_client(SSL_CTX *tls, const quicrig_options *options)
{
    uint8_t alpn[256] = {strlen(options->alpn)};
    memcpy(alpn + 1, options->alpn, alpn[0]);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(tls, keep_ticket);
    /* Without a post-quantum share, a ClientHello fits the one datagram that the tests expect. */
    return SSL_CTX_set1_groups_list(tls, options->offers_only_x25519 ? "X25519" : "X25519:P-256") &&
           SSL_CTX_set_alpn_protos(tls, alpn, 1 + alpn[0]) == 0 &&
           SSL_CTX_load_verify_file(tls, options->authority_file);
}

static bool prepare_server(struct stack *stack, SSL_CTX *tls, const quicrig_options *options)
{
    SSL_CTX_set_alpn_select_cb(tls, select_alpn, stack);
    /* A ticket then holds its whole session, and the server none. */
    SSL_CTX_set_options(tls, SSL_OP_NO_ANTI_REPLAY);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    /* Otherwise it looks for a longer chain in every handshake. */
    SSL_CTX_set_mode(tls, SSL_MODE_NO_AUTO_CHAIN | SSL_MODE_RELEASE_BUFFERS);
    return SSL_CTX_set_num_tickets(tls, 1) &&
           SSL_CTX_set_max_early_data(tls, is_test(stack, "zerortt") ? UINT32_MAX : 0) &&
           SSL_CTX_use_certificate_chain_file(tls, options->certificate_file) &&
           SSL_CTX_use_PrivateKey_file(tls, options->key_file, SSL_FILETYPE_PEM);
}

bool start_tls(struct stack *stack)
{
    /* OpenSSL would put AES-256 first, and the other stacks use AES-128. */
    static const char *const suites[] = {
        "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256",
        "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"};
    const quicrig_options *options = stack->options;
    ngtcp2_crypto_ossl_init();
    SSL_CTX *tls = stack->tls = SSL_CTX_new(TLS_method());
    if (options->keylog_file) {
        if (!(stack->keylog = fopen(options->keylog_file, "a"))) {
            perror(options->keylog_file);
            return false;
        }
        SSL_CTX_set_keylog_callback(tls, log_key);
    }
    bool is_ready =
        SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION) &&
        SSL_CTX_set_ciphersuites(tls, suites[options->cipher_suite & 3]) &&
        (options->is_server ? prepare_server(stack, tls, options) : prepare_client(tls, options));
    ERR_print_errors_fp(stderr);
    return is_ready;
}

static bool resume(struct connection *connection, SSL *ssl, const quicrig_dial *dial)
{
    const struct ticket *ticket = (const void *)dial->ticket;
    const uint8_t *next = ticket->session;
    SSL_SESSION *session = d2i_SSL_SESSION(NULL, &next, dial->ticket_len - sizeof *ticket);
    bool is_set = session && SSL_set_session(ssl, session);
    connection->has_early_data =
        is_set && is_test(connection->stack, "zerortt") &&
        SSL_SESSION_get_max_early_data(session) &&
        ngtcp2_conn_decode_and_set_0rtt_transport_params(connection->quic, ticket->parameters,
                                                         ticket->parameters_len) == 0 &&
        SSL_set_quic_tls_early_data_enabled(ssl, true);
    SSL_SESSION_free(session);
    return is_set;
}

/* A server has no `dial`. */
bool begin_handshake(struct connection *connection, const quicrig_dial *dial)
{
    SSL *ssl = SSL_new(connection->stack->tls);
    if (!ssl || ngtcp2_crypto_ossl_ctx_new(&connection->tls, ssl) != 0)
        return false;
    connection->for_tls = (ngtcp2_crypto_conn_ref){quic_of, connection};
    SSL_set_app_data(ssl, &connection->for_tls);
    ngtcp2_conn_set_tls_native_handle(connection->quic, connection->tls);
    if (!dial) {
        SSL_set_accept_state(ssl);
        return ngtcp2_crypto_ossl_configure_server_session(ssl) == 0 &&
               (!is_test(connection->stack, "zerortt") ||
                SSL_set_quic_tls_early_data_enabled(ssl, true));
    }
    SSL_set_connect_state(ssl);
    bool has_begun = ngtcp2_crypto_ossl_configure_client_session(ssl) == 0 &&
                     SSL_set_tlsext_host_name(ssl, dial->host) && SSL_set1_host(ssl, dial->host) &&
                     (!dial->ticket || resume(connection, ssl, dial));
    ERR_print_errors_fp(stderr);
    return has_begun;
}

/* YOUR LIBRARY: tell the SDK that the handshake is complete, and what it has settled. */
void announce_handshake(struct connection *connection)
{
    SSL *ssl = ngtcp2_crypto_ossl_ctx_get_ssl(connection->tls);
    if (connection->has_early_data && SSL_get_early_data_status(ssl) != SSL_EARLY_DATA_ACCEPTED)
        ngtcp2_conn_tls_early_data_rejected(connection->quic);
    quicrig_handshake handshake = {
        .peer_window_bytes =
            ngtcp2_conn_get_remote_transport_params(connection->quic)->initial_max_data,
        .cipher_suite = SSL_CIPHER_get_protocol_id(SSL_get_current_cipher(ssl)),
        .is_resumed = SSL_session_reused(ssl),
    };
    unsigned alpn_len;
    SSL_get0_alpn_selected(ssl, &handshake.alpn, &alpn_len);
    handshake.alpn_len = alpn_len;
    handshake.cipher_code = protection_for(handshake.cipher_suite);
    quicrig_on_established(connection->endpoint, connection->name, &handshake);
}

void end_tls(struct connection *connection)
{
    if (!connection->tls)
        return;
    SSL *ssl = ngtcp2_crypto_ossl_ctx_get_ssl(connection->tls);
    /* OpenSSL calls back as it frees a session. */
    SSL_set_app_data(ssl, NULL);
    SSL_free(ssl);
    ngtcp2_crypto_ossl_ctx_del(connection->tls);
}
