/* DPDK's burst and buffer calls are inline C. This exports them a burst at a time, and keeps
 * DPDK's structures out of Rust. shim.rs declares the other side. */
#include <semaphore.h>
#include <stdbool.h>
#include <unistd.h>

#include <rte_alarm.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_version.h>

struct quicrig_frame {
    struct rte_mbuf *mbuf;
    uint8_t *data;
    uint16_t len;
    /* Received: 1 if the card verified the checksums. To send: 4 or 6 to have it complete one. */
    uint8_t checksums;
};

struct quicrig_port_request {
    uint32_t mbufs, mbuf_cache;
    uint16_t descriptors, mtu, buffer_len;
};

struct quicrig_port {
    struct rte_mempool *pool;
    const char *driver, *version;
    uint16_t id, rx_descriptors, tx_descriptors;
    uint8_t mac[6];
    bool offloads_checksums;
};

/* These return NULL, or the step that failed with its errno in *error. */
const char *quicrig_dpdk_init(int argc, char **argv, int *error)
{
    if (rte_eal_init(argc, argv) >= 0)
        return NULL;
    *error = rte_errno;
    return "start";
}

#define STEP(name, call) do { if ((*error = -(call)) > 0) return name; } while (0)

const char *quicrig_dpdk_open(const struct quicrig_port_request *request,
                              struct quicrig_port *port, int *error)
{
    uint16_t id = port->id = rte_eth_find_next(0);
    struct rte_eth_dev_info info;
    STEP("find the device", rte_eth_dev_info_get(id, &info));
    port->driver = info.driver_name;
    port->version = rte_version();

    int node = rte_eth_dev_socket_id(id);
    uint16_t room = RTE_MAX(RTE_MBUF_DEFAULT_DATAROOM, RTE_ALIGN(request->buffer_len, 1024));
    port->pool = rte_pktmbuf_pool_create("quicrig", request->mbufs, request->mbuf_cache, 0,
                                         RTE_PKTMBUF_HEADROOM + room, node);
    STEP("allocate its buffers", port->pool ? 0 : -rte_errno);

    struct rte_eth_conf conf = {.rxmode.mtu = request->mtu};
    conf.rxmode.offloads = info.rx_offload_capa &
        (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_UDP_CKSUM);
    conf.txmode.offloads = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
    port->offloads_checksums = conf.txmode.offloads != 0;
    port->rx_descriptors = port->tx_descriptors = request->descriptors;
    STEP("configure the port", rte_eth_dev_configure(id, 1, 1, &conf));
    STEP("size the rings",
         rte_eth_dev_adjust_nb_rx_tx_desc(id, &port->rx_descriptors, &port->tx_descriptors));
    STEP("set up the receive queue",
         rte_eth_rx_queue_setup(id, 0, port->rx_descriptors, node, NULL, port->pool));
    STEP("set up the transmit queue",
         rte_eth_tx_queue_setup(id, 0, port->tx_descriptors, node, NULL));
    STEP("start the port", rte_eth_dev_start(id));
    STEP("read the MAC address", rte_eth_macaddr_get(id, (struct rte_ether_addr *)port->mac));
    /* For neighbour solicitations. Drivers without a filter refuse this and pass them anyway. */
    rte_eth_allmulticast_enable(id);
    return NULL;
}

int quicrig_dpdk_pause(const struct quicrig_port *port)
{
    struct rte_eth_fc_conf control;
    return rte_eth_dev_flow_ctrl_get(port->id, &control) == 0 ? (int)control.mode : -1;
}

/* The caller reads back what came of it. */
void quicrig_dpdk_set_pause(const struct quicrig_port *port, uint8_t mode)
{
    struct rte_eth_fc_conf control;
    if (rte_eth_dev_flow_ctrl_get(port->id, &control) == 0 && control.mode != mode) {
        control.mode = mode;
        rte_eth_dev_flow_ctrl_set(port->id, &control);
    }
}

bool quicrig_dpdk_link_is_up(const struct quicrig_port *port)
{
    struct rte_eth_link link;
    return rte_eth_link_get_nowait(port->id, &link) == 0 && link.link_status;
}

static sem_t thread_is_held;
static bool holding;

static void hold(void *unused)
{
    (void)unused;
    sem_post(&thread_is_held);
    for (;;)
        pause();
}

/* When a memif peer leaves, DPDK's interrupt thread unmaps the rings under the polling thread,
 * which then crashes. Keeping that thread busy for good leaves the rings in place. */
int quicrig_dpdk_hold_interrupt_thread(void)
{
    sem_init(&thread_is_held, 0, 0);
    int result = rte_eal_alarm_set(1, hold, NULL);
    holding = result == 0;
    while (holding && sem_wait(&thread_is_held) != 0)
        continue;
    return result;
}

void quicrig_dpdk_close(const struct quicrig_port *port)
{
    /* A memif port leaves nothing behind, and closing it would wait for the held thread. */
    if (holding)
        return;
    rte_eth_dev_stop(port->id);
    rte_eth_dev_close(port->id);
}

uint16_t quicrig_dpdk_receive(const struct quicrig_port *port, struct quicrig_frame *frames,
                              uint16_t capacity)
{
    struct rte_mbuf *mbufs[capacity];
    uint16_t count = rte_eth_rx_burst(port->id, 0, mbufs, capacity);
    for (uint16_t i = 0; i < count; i++) {
        struct rte_mbuf *mbuf = mbufs[i];
        /* NONE is virtio's word for a packet that never left the hypervisor, and has no sum yet. */
        uint64_t sum = mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;
        bool verified = (sum == RTE_MBUF_F_RX_L4_CKSUM_GOOD || sum == RTE_MBUF_F_RX_L4_CKSUM_NONE)
            && (mbuf->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) != RTE_MBUF_F_RX_IP_CKSUM_BAD;
        frames[i] = (struct quicrig_frame){
            mbuf, rte_pktmbuf_mtod(mbuf, uint8_t *), mbuf->data_len, verified};
    }
    return count;
}

void quicrig_dpdk_free(const struct quicrig_frame *frames, uint16_t count)
{
    struct rte_mbuf *mbufs[count];
    for (uint16_t i = 0; i < count; i++)
        mbufs[i] = frames[i].mbuf;
    rte_pktmbuf_free_bulk(mbufs, count);
}

/* All or nothing. */
bool quicrig_dpdk_allocate(const struct quicrig_port *port, struct quicrig_frame *frames,
                           uint16_t count)
{
    struct rte_mbuf *mbufs[count];
    if (rte_pktmbuf_alloc_bulk(port->pool, mbufs, count) != 0)
        return false;
    for (uint16_t i = 0; i < count; i++)
        frames[i] = (struct quicrig_frame){mbufs[i], rte_pktmbuf_mtod(mbufs[i], uint8_t *), 0, 0};
    return true;
}

/* Returns how many frames the driver took; the others remain the caller's. */
uint16_t quicrig_dpdk_send(const struct quicrig_port *port, const struct quicrig_frame *frames,
                           uint16_t count)
{
    struct rte_mbuf *mbufs[count];
    for (uint16_t i = 0; i < count; i++) {
        struct rte_mbuf *mbuf = mbufs[i] = frames[i].mbuf;
        mbuf->data_off = frames[i].data - (uint8_t *)mbuf->buf_addr;
        mbuf->pkt_len = mbuf->data_len = frames[i].len;
        if (frames[i].checksums) {
            bool ipv4 = frames[i].checksums == 4;
            mbuf->ol_flags = RTE_MBUF_F_TX_UDP_CKSUM | (ipv4 ? RTE_MBUF_F_TX_IPV4 : RTE_MBUF_F_TX_IPV6);
            mbuf->l2_len = RTE_ETHER_HDR_LEN;
            mbuf->l3_len = ipv4 ? 20 : 40;
        }
    }
    return rte_eth_tx_burst(port->id, 0, mbufs, count);
}

void quicrig_dpdk_drops(const struct quicrig_port *port, uint64_t *rx, uint64_t *tx)
{
    struct rte_eth_stats stats = {0};
    rte_eth_stats_get(port->id, &stats);
    *rx = stats.imissed + stats.ierrors + stats.rx_nombuf;
    *tx = stats.oerrors;
}
