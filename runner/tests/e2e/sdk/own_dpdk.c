/* Ordinary DPDK code on the SDK's port. It sends its argument and prints what the peer has sent.
 * "server" then goes on sending for a while after its peer has left. */
#include <rte_ethdev.h>
#include <unistd.h>

#include <quicrig_datapath.h>

static void send_word(const quicrig_dpdk_port *port, const char *word)
{
    struct rte_mbuf *frame = rte_pktmbuf_alloc(port->pool);
    if (!frame)
        return;
    strcpy(rte_pktmbuf_append(frame, 64), word);
    if (rte_eth_tx_burst(port->id, 0, &frame, 1) == 0)
        rte_pktmbuf_free(frame);
    usleep(1000);
}

int main(int count, char **arguments)
{
    quicrig_dpdk_port port;
    struct rte_mbuf *frames[8];
    if (quicrig_open_dpdk_port(&port) != 0) {
        fprintf(stderr, "%s\n", quicrig_error());
        return quicrig_exit_status();
    }
    do
        send_word(&port, arguments[1]);
    while (rte_eth_rx_burst(port.id, 0, frames, 8) == 0);
    printf("%s heard %s\n", arguments[1], rte_pktmbuf_mtod(frames[0], char *));
    for (int left = strcmp(arguments[1], "server") == 0 ? 500 : 50; left; left--)
        send_word(&port, arguments[1]);
}
