# yaml-language-server: $schema=profile.schema.json
# Two VFs of one NVIDIA ConnectX port. Not tried on such a card. The card joins the VFs by itself,
# so no packet crosses a wire. Its firmware must have SRIOV_EN and NUM_OF_VFS set, which quicrig
# never changes. DPDK works beside mlx5_core: it needs the module mlx5_ib, and no IOMMU.
format: 1
description: Two VFs of one NVIDIA ConnectX port on this host. A template.
mtu: 1500
server:
  attachment: vf
  port: 0000:5e:00.0
  vf: 0
  hugepages: 1GiB
client:
  attachment: vf
  port: 0000:5e:00.0
  vf: 1
  hugepages: 1GiB
