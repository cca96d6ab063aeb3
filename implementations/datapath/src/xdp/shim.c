/* libxdp's ring calls are inline C. This exports them a burst at a time, and sets the socket and
 * the program up. shim.rs declares the other side. Calls that can fail return 0 or an errno. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <net/if.h>
#include <linux/ethtool.h>
#include <linux/if_link.h>
#include <linux/netdev.h>
#include <linux/sockios.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <xdp/xsk.h>

#include "destination.h"

struct quicrig_device {
    uint32_t index, queues, ring_len;
    uint8_t mac[6];
    char driver[32];
    bool may_redirect, may_zero_copy;
};

struct quicrig_program {
    struct bpf_object *object;
    int link;
};

struct quicrig_xsk {
    struct xsk_ring_prod fill, tx;
    struct xsk_ring_cons rx, completion;
    struct xsk_umem *umem;
    struct xsk_socket *socket;
};

int quicrig_xdp_describe(int any_socket, const char *name, struct quicrig_device *device)
{
    struct ifreq request = {0};
    strncpy(request.ifr_name, name, IFNAMSIZ - 1);
    if (!(device->index = if_nametoindex(name)) || ioctl(any_socket, SIOCGIFHWADDR, &request))
        return errno;
    memcpy(device->mac, request.ifr_hwaddr.sa_data, sizeof device->mac);

    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    request.ifr_data = (void *)&driver;
    if (ioctl(any_socket, SIOCETHTOOL, &request) == 0)
        memcpy(device->driver, driver.driver, sizeof device->driver);

    /* What a driver cannot tell stays 0. */
    struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
    request.ifr_data = (void *)&channels;
    ioctl(any_socket, SIOCETHTOOL, &request);
    device->queues = channels.rx_count + channels.combined_count;

    struct ethtool_ringparam rings = {.cmd = ETHTOOL_GRINGPARAM};
    request.ifr_data = (void *)&rings;
    ioctl(any_socket, SIOCETHTOOL, &request);
    device->ring_len = rings.rx_pending;

    /* Before Linux 6.3 there are no flags, and only trying tells. */
    LIBBPF_OPTS(bpf_xdp_query_opts, offered);
    bpf_xdp_query(device->index, 0, &offered);
    uint64_t flags = offered.feature_flags ? offered.feature_flags : UINT64_MAX;
    device->may_redirect = flags & NETDEV_XDP_ACT_REDIRECT;
    device->may_zero_copy = flags & NETDEV_XDP_ACT_XSK_ZEROCOPY;
    return 0;
}

int quicrig_xdp_load(struct quicrig_program *program, const void *object, size_t len)
{
    program->object = bpf_object__open_mem(object, len, NULL);
    return program->object ? -bpf_object__load(program->object) : errno;
}

/* Through a link, which the kernel takes away with this process, however that ends. */
int quicrig_xdp_attach(struct quicrig_program *program, uint32_t index, bool in_driver)
{
    LIBBPF_OPTS(bpf_link_create_opts, options,
                .flags = in_driver ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE);
    int descriptor = bpf_program__fd(bpf_object__next_program(program->object, NULL));
    program->link = bpf_link_create(descriptor, index, BPF_XDP, &options);
    return program->link < 0 ? -program->link : 0;
}

int quicrig_xdp_claim(const struct quicrig_program *program, const uint8_t address[16],
                      uint16_t port)
{
    struct quicrig_destination destination = {.port = port};
    memcpy(destination.address, address, sizeof destination.address);
    int destinations = bpf_object__find_map_fd_by_name(program->object, "destinations");
    return -bpf_map_update_elem(destinations, &destination, &(uint8_t){1}, BPF_ANY);
}

void quicrig_xdp_unload(const struct quicrig_program *program)
{
    if (program->link >= 0)
        close(program->link);
    bpf_object__close(program->object);
}

/* The area holds `fill_len` frames to receive into, and `ring_len` to send from. */
int quicrig_xdp_create(struct quicrig_xsk **made, void *area, uint32_t fill_len, uint32_t ring_len,
                       uint32_t frame_len)
{
    struct quicrig_xsk *xsk = *made = calloc(1, sizeof *xsk);
    if (!xsk)
        return ENOMEM;
    struct xsk_umem_config config = {
        .fill_size = fill_len, .comp_size = ring_len, .frame_size = frame_len};
    return -xsk_umem__create(&xsk->umem, area, (uint64_t)(fill_len + ring_len) * frame_len,
                             &xsk->fill, &xsk->completion, &config);
}

int quicrig_xdp_bind(struct quicrig_xsk *xsk, const struct quicrig_program *program,
                     const char *name, bool zero_copy)
{
    struct xsk_socket_config config = {
        .rx_size = xsk->completion.size,
        .tx_size = xsk->completion.size,
        .libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
        .bind_flags = XDP_USE_NEED_WAKEUP | (zero_copy ? XDP_ZEROCOPY : XDP_COPY)};
    int error = -xsk_socket__create(&xsk->socket, name, 0, xsk->umem, &xsk->rx, &xsk->tx, &config);
    int sockets = bpf_object__find_map_fd_by_name(program->object, "sockets");
    return error ? error : -xsk_socket__update_xskmap(xsk->socket, sockets);
}

void quicrig_xdp_close(struct quicrig_xsk *xsk)
{
    if (!xsk)
        return;
    xsk_socket__delete(xsk->socket);
    xsk_umem__delete(xsk->umem);
    free(xsk);
}

int quicrig_xdp_descriptor(const struct quicrig_xsk *xsk)
{
    return xsk_umem__fd(xsk->umem);
}

uint32_t quicrig_xdp_receive(struct quicrig_xsk *xsk, struct xdp_desc *frames, uint32_t capacity)
{
    uint32_t first = 0, count = xsk_ring_cons__peek(&xsk->rx, capacity, &first);
    for (uint32_t i = 0; i < count; i++)
        frames[i] = *xsk_ring_cons__rx_desc(&xsk->rx, first + i);
    if (count)
        xsk_ring_cons__release(&xsk->rx, count);
    else if (xsk_ring_prod__needs_wakeup(&xsk->fill))
        recv(quicrig_xdp_descriptor(xsk), NULL, 0, MSG_DONTWAIT);
    return count;
}

/* Gives frames to the kernel, to receive into. */
void quicrig_xdp_fill(struct quicrig_xsk *xsk, const struct xdp_desc *frames, uint32_t count)
{
    uint32_t first = 0;
    count = xsk_ring_prod__reserve(&xsk->fill, count, &first);
    for (uint32_t i = 0; i < count; i++)
        *xsk_ring_prod__fill_addr(&xsk->fill, first + i) = frames[i].addr;
    xsk_ring_prod__submit(&xsk->fill, count);
}

void quicrig_xdp_submit(struct quicrig_xsk *xsk, const struct xdp_desc *frames, uint32_t count)
{
    uint32_t first = 0;
    count = xsk_ring_prod__reserve(&xsk->tx, count, &first);
    for (uint32_t i = 0; i < count; i++)
        *xsk_ring_prod__tx_desc(&xsk->tx, first + i) = frames[i];
    xsk_ring_prod__submit(&xsk->tx, count);
}

/* How many submitted frames the kernel has yet to take. */
uint32_t quicrig_xdp_unsent(struct quicrig_xsk *xsk)
{
    return xsk->tx.size - xsk_prod_nb_free(&xsk->tx, xsk->tx.size);
}

int quicrig_xdp_wake_sender(struct quicrig_xsk *xsk)
{
    if (!xsk_ring_prod__needs_wakeup(&xsk->tx))
        return 0;
    return send(quicrig_xdp_descriptor(xsk), NULL, 0, MSG_DONTWAIT) < 0 ? errno : 0;
}

/* Takes back the frames that have been sent. */
uint32_t quicrig_xdp_reclaim(struct quicrig_xsk *xsk, uint64_t *offsets, uint32_t capacity)
{
    uint32_t first = 0, count = xsk_ring_cons__peek(&xsk->completion, capacity, &first);
    for (uint32_t i = 0; i < count; i++)
        offsets[i] = *xsk_ring_cons__comp_addr(&xsk->completion, first + i);
    xsk_ring_cons__release(&xsk->completion, count);
    return count;
}

void quicrig_xdp_drops(const struct quicrig_xsk *xsk, uint64_t *rx, uint64_t *tx)
{
    struct xdp_statistics counted = {0};
    getsockopt(quicrig_xdp_descriptor(xsk), SOL_XDP, XDP_STATISTICS, &counted,
               &(socklen_t){sizeof counted});
    *rx += counted.rx_dropped + counted.rx_ring_full + counted.rx_invalid_descs;
    *tx += counted.tx_invalid_descs;
}
