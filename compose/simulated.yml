# Adds the simulator to lane.yml. It is a holder too, and starts ns-3 anew for each cell.
services:
  sim:
    image: ${SIM_IMAGE}
    container_name: ${LANE}-sim
    hostname: sim
    network_mode: none
    cap_add: [NET_ADMIN, NET_RAW, SYS_ADMIN]
    # ns-3 runs in real time, so it goes ahead of whatever else wants the CPU.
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
