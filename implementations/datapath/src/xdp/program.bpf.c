/* Hands the socket the UDP datagrams for our addresses and ports. All else goes to the kernel. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "destination.h"

#define FRAGMENT_BITS 0x3fff

struct {
    __uint(type, BPF_MAP_TYPE_XSKMAP);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} sockets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __type(key, struct quicrig_destination);
    __type(value, __u8);
} destinations SEC(".maps");

SEC("xdp")
int quicrig_steer(struct xdp_md *context)
{
    void *end = (void *)(long)context->data_end;
    struct ethhdr *ethernet = (void *)(long)context->data;
    struct iphdr *ipv4 = (void *)(ethernet + 1);
    struct ipv6hdr *ipv6 = (void *)(ethernet + 1);
    struct quicrig_destination destination = {0};
    struct udphdr *udp;

    if ((void *)(ipv4 + 1) > end)
        return XDP_PASS;
    if (ethernet->h_proto == bpf_htons(ETH_P_IP)) {
        if (ipv4->protocol != IPPROTO_UDP || ipv4->frag_off & bpf_htons(FRAGMENT_BITS))
            return XDP_PASS;
        destination.address[2] = bpf_htonl(0xffff);
        destination.address[3] = ipv4->daddr;
        udp = (void *)ipv4 + ipv4->ihl * 4;
    } else if (ethernet->h_proto == bpf_htons(ETH_P_IPV6)) {
        if ((void *)(ipv6 + 1) > end || ipv6->nexthdr != IPPROTO_UDP)
            return XDP_PASS;
        __builtin_memcpy(destination.address, &ipv6->daddr, sizeof ipv6->daddr);
        udp = (void *)(ipv6 + 1);
    } else {
        return XDP_PASS;
    }
    if ((void *)(udp + 1) > end)
        return XDP_PASS;
    destination.port = bpf_ntohs(udp->dest);
    if (!bpf_map_lookup_elem(&destinations, &destination))
        return XDP_PASS;
    return bpf_redirect_map(&sockets, context->rx_queue_index, XDP_PASS);
}

char quicrig_license[] SEC("license") = "MIT";
