# yaml-language-server: $schema=profile.schema.json
# One host with a cable between two of its ports. Each port lies in a namespace of its own, so the
# packets do take the cable. Copy this file, and put in your own ports and cores.
format: 1
description: Two whole ports of this host, joined by a cable. A template.
mtu: 1500
server:
  attachment: port
  port: 0000:3b:00.0       # or an interface's name
  cores: [2]
  hugepages: 512MiB
client:
  attachment: port
  port: 0000:3b:00.1
  cores: [4]
  hugepages: 512MiB
  tuning:
    offloads: {gro: on, lro: off}
    # irq_cores: [5]       # gives kernel sockets and AF_XDP a second core, and counts it
