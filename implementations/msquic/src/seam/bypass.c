// MsQuic on a backend of ours. Its datapath layer sends every route of the type RAW to a set of
// Raw* functions, which its own XDP code implements and this build leaves as stubs. They are
// replaced here, with the three calls that would open kernel sockets beside them.
#include "platform_internal.h"
#include "seam.h"

// A received datagram. MsQuic decrypts it later and may keep it until its keys exist, whereas a
// backend lends a buffer only for one call; hence the copy.
struct arrival {
    uint8_t payload[MAX_UDP_PAYLOAD_LENGTH];
    CXPLAT_ROUTE route;
    // MsQuic's own notes on the datagram follow this.
    CXPLAT_RECV_DATA data;
};

// A port that MsQuic has bound. The backend listens on it already.
struct port {
    struct port *next;
    CXPLAT_SOCKET socket;
};

static bool is_enabled;
static size_t arrival_size;
static CXPLAT_RECV_DATA *spare_arrivals;
static struct port *ports;
static const struct quicrig_outlet *outlet;

static struct {
    CXPLAT_SOCKET *socket;
    CXPLAT_RECV_DATA *first, **end;
} burst = {.end = &burst.first};

// The one datagram that is being built.
static struct {
    CXPLAT_SEND_DATA_COMMON common;
    QUIC_BUFFER buffer;
    size_t room;
    bool is_open;
} departure;

void quicrig_bypass_enable(void) {
    is_enabled = true;
}

// Ports

__typeof__(CxPlatDataPathInitialize) __real_CxPlatDataPathInitialize;
__typeof__(CxPlatSocketCreateUdp) __real_CxPlatSocketCreateUdp;
__typeof__(CxPlatSocketDelete) __real_CxPlatSocketDelete;

QUIC_STATUS __wrap_CxPlatDataPathInitialize(uint32_t notes_len,
                                            const CXPLAT_UDP_DATAPATH_CALLBACKS *udp,
                                            const CXPLAT_TCP_DATAPATH_CALLBACKS *tcp,
                                            CXPLAT_WORKER_POOL *workers, CXPLAT_DATAPATH **result) {
    if (!is_enabled) {
        return __real_CxPlatDataPathInitialize(notes_len, udp, tcp, workers, result);
    }
    static CXPLAT_DATAPATH datapath;
    datapath.UdpHandlers = *udp;
    arrival_size = sizeof(struct arrival) + notes_len;
    *result = &datapath;
    return QUIC_STATUS_SUCCESS;
}

QUIC_STATUS __wrap_CxPlatSocketCreateUdp(CXPLAT_DATAPATH *datapath, const CXPLAT_UDP_CONFIG *config,
                                         CXPLAT_SOCKET **result) {
    if (!is_enabled) {
        return __real_CxPlatSocketCreateUdp(datapath, config, result);
    }
    QUIC_ADDR peer = config->RemoteAddress ? *config->RemoteAddress : (QUIC_ADDR){0};
    // MsQuic would send to a loopback address through the kernel socket that is missing here.
    if (!config->LocalAddress || IS_LOOPBACK(peer)) {
        return QUIC_STATUS_INVALID_ADDRESS;
    }
    struct port *port = calloc(1, sizeof *port);
    if (!port) {
        return QUIC_STATUS_OUT_OF_MEMORY;
    }
    CXPLAT_SOCKET *socket = *result = &port->socket;
    socket->Datapath = datapath;
    socket->ClientContext = config->CallbackContext;
    socket->LocalAddress = *config->LocalAddress;
    socket->RemoteAddress = peer;
    socket->HasFixedRemoteAddress = config->RemoteAddress != NULL;
    socket->RawSocketAvailable = true;
    port->next = ports;
    ports = port;
    return QUIC_STATUS_SUCCESS;
}

void __wrap_CxPlatSocketDelete(CXPLAT_SOCKET *socket) {
    if (!is_enabled) {
        __real_CxPlatSocketDelete(socket);
        return;
    }
    struct port **link = &ports;
    while (&(*link)->socket != socket) {
        link = &(*link)->next;
    }
    struct port *port = *link;
    *link = port->next;
    free(port);
}

// The backend finds the next hop by itself.
QUIC_STATUS __wrap_RawResolveRoute(CXPLAT_SOCKET_RAW *socket, CXPLAT_ROUTE *route, uint8_t path,
                                   void *context, CXPLAT_ROUTE_RESOLUTION_CALLBACK_HANDLER done) {
    (void)socket, (void)path, (void)context, (void)done;
    route->DatapathType = CXPLAT_DATAPATH_TYPE_RAW;
    route->State = RouteResolved;
    return QUIC_STATUS_SUCCESS;
}

// Receiving

static CXPLAT_SOCKET *socket_for(const QUIC_ADDR *local, const QUIC_ADDR *peer) {
    for (struct port *port = ports; port; port = port->next) {
        CXPLAT_SOCKET *socket = &port->socket;
        if (QuicAddrGetPort(&socket->LocalAddress) == QuicAddrGetPort(local) &&
            (!socket->HasFixedRemoteAddress || QuicAddrCompare(&socket->RemoteAddress, peer))) {
            return socket;
        }
    }
    return NULL;
}

static struct arrival *new_arrival(void) {
    CXPLAT_RECV_DATA *spare = spare_arrivals;
    if (!spare) {
        return malloc(arrival_size);
    }
    spare_arrivals = spare->Next;
    return CXPLAT_CONTAINING_RECORD(spare, struct arrival, data);
}

void quicrig_bypass_collect(const QUIC_ADDR *local, const QUIC_ADDR *peer, uint8_t ecn,
                            const uint8_t *payload, size_t len) {
    CXPLAT_SOCKET *socket = socket_for(local, peer);
    struct arrival *arrival = socket && len <= MAX_UDP_PAYLOAD_LENGTH ? new_arrival() : NULL;
    if (!arrival) {
        return;
    }
    memcpy(arrival->payload, payload, len);
    arrival->route = (CXPLAT_ROUTE){.LocalAddress = *local,
                                    .RemoteAddress = *peer,
                                    .DatapathType = CXPLAT_DATAPATH_TYPE_RAW,
                                    .State = RouteResolved};
    arrival->data = (CXPLAT_RECV_DATA){.Route = &arrival->route,
                                       .Buffer = arrival->payload,
                                       .BufferLength = len,
                                       .TypeOfService = ecn,
                                       .Allocated = true,
                                       .DatapathType = CXPLAT_DATAPATH_TYPE_RAW};
    if (socket != burst.socket) {
        quicrig_bypass_deliver();
        burst.socket = socket;
    }
    *burst.end = &arrival->data;
    burst.end = &arrival->data.Next;
}

void quicrig_bypass_deliver(void) {
    CXPLAT_RECV_DATA *first = burst.first;
    if (first) {
        burst.first = NULL;
        burst.end = &burst.first;
        burst.socket->Datapath->UdpHandlers.Receive(burst.socket, burst.socket->ClientContext, first);
    }
}

void __wrap_RawRecvDataReturn(CXPLAT_RECV_DATA *chain) {
    CXPLAT_RECV_DATA *last = chain;
    while (last->Next) {
        last = last->Next;
    }
    last->Next = spare_arrivals;
    spare_arrivals = chain;
}

// Sending

void quicrig_bypass_set_outlet(const struct quicrig_outlet *new_outlet) {
    outlet = new_outlet;
}

// After a null, MsQuic keeps its frames and tries again at the next poll.
CXPLAT_SEND_DATA *__wrap_RawSendDataAlloc(CXPLAT_SEND_CONFIG *config) {
    uint8_t *room = outlet && !departure.is_open ? outlet->lend(outlet->context, &departure.room) : NULL;
    if (!room) {
        return NULL;
    }
    departure.common.DatapathType = CXPLAT_DATAPATH_TYPE_RAW;
    departure.common.ECN = config->ECN;
    departure.buffer = (QUIC_BUFFER){.Buffer = room};
    departure.is_open = true;
    return (CXPLAT_SEND_DATA *)&departure;
}

QUIC_BUFFER *__wrap_RawSendDataAllocBuffer(CXPLAT_SEND_DATA *data, uint16_t len) {
    (void)data;
    if (len > departure.room) {
        return NULL;
    }
    departure.buffer.Length = len;
    return &departure.buffer;
}

void __wrap_RawSendDataFreeBuffer(CXPLAT_SEND_DATA *data, QUIC_BUFFER *buffer) {
    (void)data;
    buffer->Length = 0;
}

// A backend lends one buffer at a time, so MsQuic must finish each datagram before the next.
// They still leave in bursts, because a commit only queues.
BOOLEAN __wrap_RawSendDataIsFull(CXPLAT_SEND_DATA *data) {
    (void)data;
    return true;
}

void __wrap_RawSendDataFree(CXPLAT_SEND_DATA *data) {
    (void)data;
    departure.is_open = false;
}

QUIC_STATUS __wrap_RawSocketSend(CXPLAT_SOCKET_RAW *socket, const CXPLAT_ROUTE *route,
                                 CXPLAT_SEND_DATA *data) {
    (void)socket, (void)data;
    if (departure.buffer.Length > 0) {
        outlet->commit(outlet->context, &route->LocalAddress, &route->RemoteAddress,
                       departure.common.ECN, departure.buffer.Length);
    }
    departure.is_open = false;
    return QUIC_STATUS_SUCCESS;
}
