# yaml-language-server: $schema=profile.schema.json
# Two virtual machines with virtio, ENA or gVNIC cards. Tried on emulated virtio only. Give each
# machine a second card, since the first carries SSH, and let the cloud's firewall pass all UDP and
# TCP between those two. Copy this file, and put in your own hosts and ports.
format: 1
description: Two virtual machines in a cloud, each giving its second card. A template.
mtu: 1460                  # Google's default; Amazon's networks take more
server:
  host: server.example
  attachment: port
  port: ens5               # `quicrig hw discover --host NAME` lists the cards
  keep_address: true       # a cloud drops packets from any address that it has not assigned
  hugepages: 1GiB
  # Few virtual machines have an IOMMU. Without one, a DPDK image can read and write all of the
  # machine's memory. If you trust the images, remove the `#` below, for both roles.
  # allow_no_iommu: true
client:
  host: client.example
  attachment: port
  port: ens5
  keep_address: true
  hugepages: 1GiB
  # allow_no_iommu: true
