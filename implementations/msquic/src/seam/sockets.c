// MsQuic on its own sockets. Its datapath does all the work; this counts, and turns features off.
#include "platform_internal.h"
#include "seam.h"

#include <netinet/udp.h>

extern const uint16_t CXPLAT_MAX_IO_BATCH_SIZE;

static CXPLAT_DATAPATH *datapath;
static CXPLAT_DATAPATH_RECEIVE_CALLBACK_HANDLER receive;
static struct quicrig_socket_features allowed;
static struct quicrig_socket_counters counters;
static int new_socket = -1;

void quicrig_sockets_allow(struct quicrig_socket_features features) {
    allowed = features;
}

struct quicrig_socket_features quicrig_sockets_features(void) {
    return (struct quicrig_socket_features){
        .gso = datapath->Features & CXPLAT_DATAPATH_FEATURE_SEND_SEGMENTATION,
        .gro = datapath->Features & CXPLAT_DATAPATH_FEATURE_RECV_COALESCING,
        .ecn = allowed.ecn,
    };
}

struct quicrig_socket_counters quicrig_sockets_counters(void) {
    return counters;
}

int quicrig_sockets_take_new(void) {
    int socket = new_socket;
    new_socket = -1;
    return socket;
}

// MsQuic has no setting for offloads: it tries them at its start. Each of these two leaves the
// datapath as a failed trial would have, with buffers for sendmmsg or recvmmsg.
static void forgo_gso(void) {
    datapath->Features &= ~CXPLAT_DATAPATH_FEATURE_SEND_SEGMENTATION;
    datapath->SendIoVecCount = CXPLAT_MAX_IO_BATCH_SIZE;
    datapath->SendDataSize += (CXPLAT_MAX_IO_BATCH_SIZE - 1) * sizeof(struct iovec);
    CXPLAT_POOL *pool = &datapath->Partitions[0].SendBlockPool;
    CxPlatPoolUninitialize(pool);
    CxPlatPoolInitialize(true, datapath->SendDataSize, QUIC_POOL_DATA, pool);
}

static void forgo_gro(void) {
    datapath->Features &= ~CXPLAT_DATAPATH_FEATURE_RECV_COALESCING;
    datapath->RecvBlockBufferOffset -= (CXPLAT_MAX_IO_BATCH_SIZE - 1) * datapath->RecvBlockStride;
    datapath->RecvBlockSize = datapath->RecvBlockBufferOffset + MAX_UDP_PAYLOAD_LENGTH;
    CXPLAT_POOL *pool = &datapath->Partitions[0].RecvBlockPool;
    CxPlatPoolUninitialize(pool);
    CxPlatPoolInitialize(true, datapath->RecvBlockSize, QUIC_POOL_DATA, pool);
}

static void on_receive(CXPLAT_SOCKET *socket, void *context, CXPLAT_RECV_DATA *chain) {
    counters.rx_calls++;
    for (CXPLAT_RECV_DATA *datagram = chain; datagram; datagram = datagram->Next) {
        counters.rx_datagrams++;
        counters.rx_bytes += datagram->BufferLength;
        if (!allowed.ecn) {
            datagram->TypeOfService = CXPLAT_ECN_NON_ECT;
        }
    }
    receive(socket, context, chain);
}

__typeof__(DataPathInitialize) __real_DataPathInitialize;
__typeof__(SocketCreateUdp) __real_SocketCreateUdp;

QUIC_STATUS __wrap_DataPathInitialize(uint32_t notes_len, const CXPLAT_UDP_DATAPATH_CALLBACKS *udp,
                                      const CXPLAT_TCP_DATAPATH_CALLBACKS *tcp,
                                      CXPLAT_WORKER_POOL *workers, CXPLAT_DATAPATH **result) {
    QUIC_STATUS status = __real_DataPathInitialize(notes_len, udp, tcp, workers, result);
    if (QUIC_FAILED(status)) {
        return status;
    }
    datapath = *result;
    receive = datapath->UdpHandlers.Receive;
    datapath->UdpHandlers.Receive = on_receive;
    struct quicrig_socket_features found = quicrig_sockets_features();
    if (found.gso && !allowed.gso) {
        forgo_gso();
    }
    if (found.gro && !allowed.gro) {
        forgo_gro();
    }
    // The trial was no traffic.
    counters = (struct quicrig_socket_counters){0};
    return status;
}

QUIC_STATUS __wrap_SocketCreateUdp(CXPLAT_DATAPATH *owner, const CXPLAT_UDP_CONFIG *config,
                                   CXPLAT_SOCKET **result) {
    QUIC_STATUS status = __real_SocketCreateUdp(owner, config, result);
    if (QUIC_SUCCEEDED(status)) {
        new_socket = dup((*result)->SocketContexts[0].SocketFd);
    }
    return status;
}

// MsQuic's own counters miss failed sends, and count the early datagrams of a flush twice.

static uint64_t datagrams_in(struct msghdr *message) {
    for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c)) {
        if (c->cmsg_level == SOL_UDP && c->cmsg_type == UDP_SEGMENT) {
            uint16_t segment_len = *(uint16_t *)CMSG_DATA(c);
            return (message->msg_iov->iov_len + segment_len - 1) / segment_len;
        }
    }
    return 1;
}

__typeof__(sendmsg) __real_sendmsg;
__typeof__(sendmmsg) __real_sendmmsg;

ssize_t __wrap_sendmsg(int socket, struct msghdr *message, int flags) {
    ssize_t sent = __real_sendmsg(socket, message, flags);
    if (sent >= 0) {
        counters.tx_calls++;
        counters.tx_datagrams += datagrams_in(message);
        counters.tx_bytes += sent;
    } else if (errno != EAGAIN) {
        counters.tx_dropped += datagrams_in(message);
    }
    return sent;
}

int __wrap_sendmmsg(int socket, struct mmsghdr *messages, unsigned count, int flags) {
    int sent = __real_sendmmsg(socket, messages, count, flags);
    if (sent >= 0) {
        counters.tx_calls++;
        counters.tx_datagrams += sent;
        for (int i = 0; i < sent; i++) {
            counters.tx_bytes += messages[i].msg_len;
        }
    } else if (errno != EAGAIN) {
        counters.tx_dropped += count;
    }
    return sent;
}

// The datapath names this receiver of the Port Control Protocol, which the build leaves out.
void CxPlatPcpRecvCallback(CXPLAT_SOCKET *socket, void *context, CXPLAT_RECV_DATA *chain) {
    (void)socket, (void)context;
    CxPlatRecvDataReturn(chain);
}
