# yaml-language-server: $schema=profile.schema.json
# The hosts of e810-ports.yaml, which here keep their ports and lend one VF each. Not tried on that
# card. Its VFs' driver, iavf, has no XDP of its own, so measure AF_XDP on whole ports.
format: 1
description: Two hosts over SSH, each giving a VF of an Intel E810. A template.
mtu: 1500
server:
  host: server.example
  attachment: vf
  port: 0000:3b:00.0       # the physical port; if it has no VFs, they are made for the run
  vf: 0
  vlan: 100                # the card adds and strips the tag
  hugepages: 1GiB
  # allow_shared_port: true, if this port also has an address, a route or SSH on it
client:
  host: client.example
  attachment: vf
  port: 0000:3b:00.0
  vf: 0
  vlan: 100
  hugepages: 1GiB
