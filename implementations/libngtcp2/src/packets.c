/* Datagrams in and out. */
#include <openssl/rand.h>

#include "adapter.h"

#define RETRY_LIFETIME (60 * NGTCP2_SECONDS)

ngtcp2_path *path_for_ngtcp2(const quicrig_path *path, ngtcp2_path_storage *storage)
{
    struct sockaddr_storage local = quicrig_to_sockaddr(&path->local);
    struct sockaddr_storage peer = quicrig_to_sockaddr(&path->peer);
    socklen_t len =
        peer.ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    ngtcp2_path_storage_init(storage, (void *)&local, len, (void *)&peer, len, NULL);
    return &storage->path;
}

/* Most datagrams take the same path as the one before. */
static const ngtcp2_path *path_of_datagram(struct stack *stack, const quicrig_path *from)
{
    if (memcmp(from, &stack->last_path, offsetof(quicrig_path, ecn)) != 0) {
        stack->last_path = *from;
        path_for_ngtcp2(from, &stack->last_converted);
    }
    return &stack->last_converted.path;
}

static void negotiate_version(struct stack *stack, const quicrig_path *path,
                              const ngtcp2_version_cid *ids)
{
    const uint32_t versions[] = {NGTCP2_PROTO_VER_V1, NGTCP2_PROTO_VER_V2};
    uint8_t packet[NGTCP2_MAX_UDP_PAYLOAD_SIZE];
    ngtcp2_ssize len = ngtcp2_pkt_write_version_negotiation(
        packet, sizeof packet, 0x40, ids->scid, ids->scidlen, ids->dcid, ids->dcidlen, versions, 2);
    if (len > 0)
        quicrig_reply(stack->endpoint, path, packet, len);
}

static void send_retry(struct stack *stack, const quicrig_path *path, const ngtcp2_addr *peer,
                       const ngtcp2_pkt_hd *header, uint64_t now)
{
    uint8_t token[NGTCP2_CRYPTO_MAX_RETRY_TOKENLEN2], packet[NGTCP2_MAX_UDP_PAYLOAD_SIZE];
    ngtcp2_cid next = {.datalen = ID_LEN};
    RAND_bytes(next.data, ID_LEN);
    ngtcp2_ssize len = ngtcp2_crypto_generate_retry_token2(
        token, stack->retry_secret, sizeof stack->retry_secret, header->version, peer->addr,
        peer->addrlen, &next, &header->dcid, now);
    if (len > 0)
        len = ngtcp2_crypto_write_retry(packet, sizeof packet, header->version, &header->scid,
                                        &next, &header->dcid, token, len);
    if (len > 0)
        quicrig_reply(stack->endpoint, path, packet, len);
}

/* For a server's datagram that belongs to no connection. */
static struct connection *admit(struct stack *stack, const quicrig_path *from,
                                const ngtcp2_path *path, const uint8_t *payload, size_t len,
                                uint64_t now)
{
    ngtcp2_pkt_hd header;
    ngtcp2_cid before_retry;
    if (ngtcp2_accept(&header, payload, len) != 0)
        return NULL;
    if (!is_test(stack, "retry"))
        return accept_from(stack, path, &header, NULL, now);
    if (ngtcp2_crypto_verify_retry_token2(&before_retry, header.token, header.tokenlen,
                                          stack->retry_secret, sizeof stack->retry_secret,
                                          header.version, path->remote.addr, path->remote.addrlen,
                                          &header.dcid, RETRY_LIFETIME, now) == 0)
        return accept_from(stack, path, &header, &before_retry, now);
    send_retry(stack, from, &path->remote, &header, now);
    return NULL;
}

/* YOUR LIBRARY: find a datagram's connection, or start one, and pass the datagram on. */
void receive(void *context, const quicrig_path *from, uint8_t *payload, size_t len, uint64_t now)
{
    struct stack *stack = context;
    ngtcp2_version_cid ids;
    int error = len ? ngtcp2_pkt_decode_version_cid(&ids, payload, len, ID_LEN) : -1;
    if (error == NGTCP2_ERR_VERSION_NEGOTIATION && stack->options->is_server)
        negotiate_version(stack, from, &ids);
    if (error)
        return;
    const ngtcp2_path *path = path_of_datagram(stack, from);
    struct connection *connection = quicrig_find(stack->endpoint, ids.dcid, ids.dcidlen);
    if (!connection && stack->options->is_server)
        connection = admit(stack, from, path, payload, len, now);
    if (!connection || connection->state != OPEN)
        return;
    error = ngtcp2_conn_read_pkt(connection->quic, path, &(ngtcp2_pkt_info){from->ecn}, payload,
                                 len, now);
    if (error)
        fail(connection, error);
    /* A damaged Initial must not keep the ID that its intact repetition will bear. */
    if (error == NGTCP2_ERR_DROP_CONN || error == NGTCP2_ERR_RETRY)
        free_connection(connection);
}

/* Returns the length of a train of packets, 0 if there is none, or an error. */
static ngtcp2_ssize write_train(struct connection *connection, ngtcp2_path *path,
                                ngtcp2_pkt_info *info, uint8_t *room, size_t capacity,
                                size_t *segment_len, uint64_t now)
{
    ngtcp2_conn *quic = connection->quic;
    /* The pacer lets a quantum go at once, however many buffers that takes. */
    size_t quantum = ngtcp2_conn_get_send_quantum(quic);
    if (!connection->unpaced_bytes) {
        int error = ngtcp2_conn_get_expiry(quic) <= now ? ngtcp2_conn_handle_expiry(quic, now) : 0;
        if (error)
            return error;
    }
    open_waiting_streams(connection);
    ngtcp2_ssize len = ngtcp2_conn_write_aggregate_pkt2(quic, path, info, room,
                                                        capacity < quantum ? capacity : quantum,
                                                        segment_len, write_packet, 0, now);
    connection->unpaced_bytes += len > 0 ? len : 0;
    if (len == 0 || connection->unpaced_bytes >= quantum) {
        connection->unpaced_bytes = 0;
        /* Any sooner, it would pace the handshake by the initial RTT of a third of a second. */
        if (ngtcp2_conn_get_handshake_completed(quic)) {
            connection->has_sent_finished = true;
            ngtcp2_conn_update_pkt_tx_time(quic, now);
        }
    }
    return len;
}

/* A server keeps a closed connection for a while, lest a late Initial start it again. */
static void retire(struct connection *connection, uint64_t now)
{
    if (!connection->forgotten_at)
        connection->forgotten_at = now + 3 * ngtcp2_conn_get_pto(connection->quic);
    if (connection->stack->options->is_server && now < connection->forgotten_at)
        quicrig_settle(connection->endpoint, connection->forgotten_at);
    else
        free_connection(connection);
}

/* YOUR LIBRARY: run the timers of a connection that has work, and have it write its packets. */
size_t transmit(void *context, uint8_t *room, size_t capacity, quicrig_path *to,
                size_t *segment_len, uint64_t now)
{
    struct stack *stack = context;
    struct connection *connection;
    ngtcp2_path_storage storage;
    ngtcp2_pkt_info info = {0};
    while ((connection = quicrig_next_sender(stack->endpoint))) {
        ngtcp2_ssize len = 0;
        ngtcp2_path_storage_zero(&storage);
        if (connection->state == OPEN)
            len = write_train(connection, &storage.path, &info, room, capacity, segment_len, now);
        if (len < 0)
            fail(connection, len);
        if (connection->state == CLOSING) {
            len = ngtcp2_conn_write_connection_close(connection->quic, &storage.path, &info, room,
                                                     capacity, &connection->error, now);
            *segment_len = 0;
            connection->state = CLOSED;
        }
        if (len > 0) {
            *to = (quicrig_path){quicrig_from_sockaddr(storage.path.local.addr),
                                 quicrig_from_sockaddr(storage.path.remote.addr), info.ecn};
            return len;
        }
        if (connection->state == OPEN)
            quicrig_settle(stack->endpoint, ngtcp2_conn_get_expiry(connection->quic));
        else
            retire(connection, now);
    }
    return 0;
}
