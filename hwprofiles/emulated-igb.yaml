# yaml-language-server: $schema=profile.schema.json
# The guest that `make test-hardware` boots: QEMU's Intel 82576, two ports on one hub. It shows
# that attaching works. Its figures mean nothing.
format: 1
description: A VF of each of two emulated igb ports, inside the guest of `make test-hardware`.
mtu: 1500
server:
  attachment: vf
  port: 0000:01:00.0
  hugepages: 128MiB
client:
  attachment: vf
  port: 0000:02:00.0
  hugepages: 128MiB
