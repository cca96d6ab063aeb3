/* A connection's life: its settings, its start on either side, and its end. */
#include <limits.h>
#include <openssl/rand.h>

#include "adapter.h"

#define RESERVED_VERSION 0x1a2a3a4a

static void fill_with_random(uint8_t *bytes, size_t len, const ngtcp2_rand_ctx *unused)
{
    RAND_bytes(bytes, len);
}

static ngtcp2_cid random_id(void)
{
    ngtcp2_cid id = {.datalen = ID_LEN};
    RAND_bytes(id.data, ID_LEN);
    return id;
}

static ngtcp2_cid routed_id(struct connection *connection)
{
    ngtcp2_cid id = random_id();
    quicrig_route(connection->endpoint, connection->name, id.data, id.datalen);
    return id;
}

static int on_new_id(ngtcp2_conn *quic, ngtcp2_cid *id, uint8_t *token, size_t len, void *context)
{
    *id = routed_id(context);
    RAND_bytes(token, NGTCP2_STATELESS_RESET_TOKENLEN);
    return 0;
}

static int on_handshake_completed(ngtcp2_conn *quic, void *context)
{
    struct connection *connection = context;
    announce_handshake(connection);
    bool has_failed = connection->stack->options->is_http3 && start_http3(connection) != 0;
    return has_failed ? NGTCP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_preferred_address(ngtcp2_conn *quic, ngtcp2_path *next,
                                const ngtcp2_preferred_addr *offer, void *context)
{
    bool is_ipv6 = next->local.addr->sa_family == AF_INET6;
    if (is_ipv6 && offer->ipv6_present)
        ngtcp2_addr_copy_byte(&next->remote, (const void *)&offer->ipv6, sizeof offer->ipv6);
    if (!is_ipv6 && offer->ipv4_present)
        ngtcp2_addr_copy_byte(&next->remote, (const void *)&offer->ipv4, sizeof offer->ipv4);
    return 0;
}

static void write_qlog(void *context, uint32_t flags, const void *text, size_t len)
{
    fwrite(text, 1, len, ((struct connection *)context)->qlog);
}

static ngtcp2_callbacks callbacks(void)
{
    ngtcp2_callbacks all = {
        .client_initial = ngtcp2_crypto_client_initial_cb,
        .recv_client_initial = ngtcp2_crypto_recv_client_initial_cb,
        .recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
        .recv_retry = ngtcp2_crypto_recv_retry_cb,
        .encrypt = ngtcp2_crypto_encrypt_cb,
        .decrypt = ngtcp2_crypto_decrypt_cb,
        .hp_mask = ngtcp2_crypto_hp_mask_cb,
        .update_key = ngtcp2_crypto_update_key_cb,
        .delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
        .delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
        .get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb,
        .version_negotiation = ngtcp2_crypto_version_negotiation_cb,
        .rand = fill_with_random,
        .get_new_connection_id = on_new_id,
        .handshake_completed = on_handshake_completed,
        .select_preferred_addr = on_preferred_address,
    };
    add_stream_callbacks(&all);
    return all;
}

static struct connection *new_connection(struct stack *stack)
{
    struct connection *connection = calloc(1, sizeof *connection);
    *connection = (struct connection){.stack = stack, .endpoint = stack->endpoint};
    TAILQ_INIT(&connection->all);
    TAILQ_INIT(&connection->waiting);
    TAILQ_INIT(&connection->unsent);
    ngtcp2_ccerr_default(&connection->error);
    return connection;
}

/* YOUR LIBRARY: give it the options. */
static void configure(struct connection *connection, const ngtcp2_path *path, uint64_t now,
                      ngtcp2_settings *settings, ngtcp2_transport_params *parameters)
{
    static const uint32_t newest_first[] = {NGTCP2_PROTO_VER_V2, NGTCP2_PROTO_VER_V1};
    const quicrig_options *options = connection->stack->options;
    ngtcp2_settings_default(settings);
    settings->initial_ts = now;
    settings->handshake_timeout = options->idle_timeout_ns;
    settings->cc_algo = strcmp(options->congestion_control, "reno") == 0  ? NGTCP2_CC_ALGO_RENO
                        : strcmp(options->congestion_control, "bbr") == 0 ? NGTCP2_CC_ALGO_BBR
                                                                          : NGTCP2_CC_ALGO_CUBIC;
    /* The link's MTU is known, so there is nothing to probe for. */
    settings->max_tx_udp_payload_size =
        options->max_payload[path->remote.addr->sa_family == AF_INET6];
    settings->no_tx_udp_payload_size_shaping = settings->no_pmtud = true;
    if (is_test(connection->stack, "v2")) {
        settings->preferred_versions = settings->available_versions = newest_first;
        settings->preferred_versionslen = settings->available_versionslen = 2;
    }
    if (options->qlog_dir) {
        char file[PATH_MAX];
        snprintf(file, sizeof file, "%s/%lx.sqlog", options->qlog_dir, connection->name);
        if ((connection->qlog = fopen(file, "w")))
            settings->qlog_write = write_qlog;
        else
            perror(file);
    }

    ngtcp2_transport_params_default(parameters);
    parameters->initial_max_data = parameters->initial_max_stream_data_uni = options->window_bytes;
    parameters->initial_max_stream_data_bidi_local = options->window_bytes;
    parameters->initial_max_stream_data_bidi_remote = options->window_bytes;
    parameters->initial_max_streams_bidi = options->is_server ? options->max_streams : 0;
    parameters->initial_max_streams_uni = 16;
    parameters->max_idle_timeout = options->idle_timeout_ns;
    parameters->active_connection_id_limit = 8;
}

/* YOUR LIBRARY: start a client's connection. */
void *connect_to(void *stack, quicrig_connection name, const quicrig_dial *dial, uint64_t now)
{
    struct connection *connection = new_connection(stack);
    connection->name = name;
    ngtcp2_path_storage storage;
    ngtcp2_path *path = path_for_ngtcp2(&dial->path, &storage);
    ngtcp2_settings settings;
    ngtcp2_transport_params parameters;
    configure(connection, path, now, &settings, &parameters);
    ngtcp2_callbacks all = callbacks();
    ngtcp2_cid peer = random_id(), own = routed_id(connection);
    uint32_t version =
        is_test(stack, "versionnegotiation") ? RESERVED_VERSION : NGTCP2_PROTO_VER_V1;
    int error = ngtcp2_conn_client_new(&connection->quic, &peer, &own, path, version, &all,
                                       &settings, &parameters, NULL, connection);
    if (error)
        fprintf(stderr, "cannot create a connection: %s\n", ngtcp2_strerror(error));
    if (error || !begin_handshake(connection, dial))
        return NULL;
    if (connection->has_early_data)
        quicrig_on_early_data(connection->endpoint, name);
    return connection;
}

static void offer_preferred_address(struct connection *connection,
                                    ngtcp2_transport_params *parameters)
{
    const quicrig_address *preferred = connection->stack->options->preferred;
    ngtcp2_preferred_addr *offer = &parameters->preferred_addr;
    if (!preferred[0].port && !preferred[1].port)
        return;
    struct sockaddr_storage ipv4 = quicrig_to_sockaddr(&preferred[0]);
    struct sockaddr_storage ipv6 = quicrig_to_sockaddr(&preferred[1]);
    memcpy(&offer->ipv4, &ipv4, sizeof offer->ipv4);
    memcpy(&offer->ipv6, &ipv6, sizeof offer->ipv6);
    offer->ipv4_present = preferred[0].port != 0;
    offer->ipv6_present = preferred[1].port != 0;
    on_new_id(NULL, &offer->cid, offer->stateless_reset_token, ID_LEN, connection);
    parameters->preferred_addr_present = true;
}

/* YOUR LIBRARY: start a server's connection. `before_retry` is the ID that the client first chose.
 */
struct connection *accept_from(struct stack *stack, const ngtcp2_path *path,
                               const ngtcp2_pkt_hd *header, const ngtcp2_cid *before_retry,
                               uint64_t now)
{
    struct connection *connection = new_connection(stack);
    if (!(connection->name = quicrig_accept(stack->endpoint, connection))) {
        free(connection);
        return NULL;
    }
    ngtcp2_settings settings;
    ngtcp2_transport_params parameters;
    configure(connection, path, now, &settings, &parameters);
    parameters.original_dcid = before_retry ? *before_retry : header->dcid;
    parameters.original_dcid_present = true;
    if (before_retry) {
        parameters.retry_scid = header->dcid;
        parameters.retry_scid_present = true;
        settings.token = header->token;
        settings.tokenlen = header->tokenlen;
        settings.token_type = NGTCP2_TOKEN_TYPE_RETRY;
    }
    offer_preferred_address(connection, &parameters);
    quicrig_route(stack->endpoint, connection->name, header->dcid.data, header->dcid.datalen);
    ngtcp2_callbacks all = callbacks();
    ngtcp2_cid own = routed_id(connection);
    if (ngtcp2_conn_server_new(&connection->quic, &header->scid, &own, path, header->version, &all,
                               &settings, &parameters, NULL, connection) == 0 &&
        begin_handshake(connection, NULL))
        return connection;
    free_connection(connection);
    return NULL;
}

bool update_keys(void *context, uint64_t now)
{
    return ngtcp2_conn_initiate_key_update(((struct connection *)context)->quic, now) == 0;
}

bool close_connection(void *context, uint64_t now)
{
    struct connection *connection = context;
    /* With 0-RTT all files can come before our Finished has left. */
    if (connection->state != OPEN || !connection->has_sent_finished)
        return false;
    ngtcp2_ccerr_set_application_error(&connection->error,
                                       connection->http3 ? NGHTTP3_H3_NO_ERROR : 0, NULL, 0);
    connection->state = CLOSING;
    return true;
}

/* Takes an error of ngtcp2's. The connection's next turn to send acts on it. */
void fail(struct connection *connection, int error)
{
    connection->cause =
        error == NGTCP2_ERR_DRAINING ? "the peer closed it" : ngtcp2_strerror(error);
    connection->state = CLOSED;
    switch (error) {
    case NGTCP2_ERR_RECV_VERSION_NEGOTIATION:
        quicrig_on_version_refused(connection->endpoint, connection->name);
        return;
    case NGTCP2_ERR_DRAINING:
    case NGTCP2_ERR_DROP_CONN:
    case NGTCP2_ERR_RETRY:
    case NGTCP2_ERR_IDLE_CLOSE:
    case NGTCP2_ERR_HANDSHAKE_TIMEOUT:
        return;
    case NGTCP2_ERR_CRYPTO:
        ngtcp2_ccerr_set_tls_alert(&connection->error, ngtcp2_conn_get_tls_alert(connection->quic),
                                   NULL, 0);
        break;
    default:
        /* HTTP/3 may have left its own. */
        if (!connection->error.error_code)
            ngtcp2_ccerr_set_liberr(&connection->error, error, NULL, 0);
    }
    connection->state = CLOSING;
}

void free_connection(void *context)
{
    struct connection *connection = context;
    bool is_own = connection->error.type == NGTCP2_CCERR_TYPE_TRANSPORT;
    quicrig_on_closed(connection->endpoint, connection->name,
                      is_own ? connection->error.error_code : 0, connection->cause);
    while (!TAILQ_EMPTY(&connection->all))
        free_stream(connection, TAILQ_FIRST(&connection->all));
    if (connection->quic) {
        ngtcp2_conn_info info;
        ngtcp2_conn_get_conn_info(connection->quic, &info);
        quicrig_count_lost(info.pkt_lost);
    }
    nghttp3_conn_del(connection->http3);
    end_tls(connection);
    ngtcp2_conn_del(connection->quic);
    if (connection->qlog)
        fclose(connection->qlog);
    free(connection);
}
