#include <linux/types.h>

/* An IPv4 address is in its IPv6-mapped form. The port is in the host's byte order. */
struct quicrig_destination {
    __be32 address[4];
    __u32 port;
};
