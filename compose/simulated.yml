# Adds to lane.yml the holder between the roles. It starts ns-3, or the shaper, anew for each cell.
services:
  sim:
    image: ${SIM_IMAGE}
    container_name: ${LANE}-sim
    hostname: sim
    network_mode: none
    cap_add: [NET_ADMIN, NET_RAW, SYS_ADMIN]
    # Both run in real time, so they go ahead of whatever else wants the CPU.
    cpu_shares: 8192
    pid: service:server
    depends_on: [server]
    stdin_open: true
    logging: {driver: none}
    tmpfs: ["/logs"]
    labels:
      quicrig.run: ${RUN_ID}
      quicrig.owner: ${RUN_OWNER}
      quicrig.lane: ${LANE}
