# A lane: one holder per role. Each owns a network namespace and the volumes of its role, and
# takes orders from the runner on its standard input. Endpoints join a holder's namespace.
x-labels: &labels
  quicrig.run: ${RUN_ID}
  quicrig.owner: ${RUN_OWNER}
  quicrig.lane: ${LANE}

x-holder: &holder
  image: ${TOOLS_IMAGE}
  network_mode: none
  # SYS_ADMIN lets a holder replace its namespace between cells. Endpoints do not inherit it.
  cap_add: [NET_ADMIN, SYS_ADMIN]
  stdin_open: true
  logging: {driver: none}
  labels: *labels

# There a holder sees whether its endpoint has run into its limit of processes.
x-cgroups: &cgroups /sys/fs/cgroup:/cgroups:ro

x-files: &files
  driver_opts: {type: tmpfs, device: tmpfs, o: "size=${FILES_BYTES},nr_inodes=65536${FILES_PAGES}"}
  labels: *labels

x-logs: &logs
  driver_opts: {type: tmpfs, device: tmpfs, o: "size=${LOGS_BYTES},nr_inodes=65536"}
  labels: *labels

services:
  server:
    <<: *holder
    container_name: ${LANE}-server
    hostname: server
    volumes:
      - server-www:/www
      - server-downloads:/downloads
      - server-certs:/certs
      - server-logs:/logs
      - memif:/memif
      - *cgroups

  client:
    <<: *holder
    container_name: ${LANE}-client
    hostname: client
    volumes:
      - client-www:/www
      - client-downloads:/downloads
      - client-certs:/certs
      - client-logs:/logs
      - *cgroups

volumes:
  server-www: {<<: *files, name: "${LANE}-server-www"}
  server-downloads: {<<: *logs, name: "${LANE}-server-downloads"}
  server-certs: {<<: *logs, name: "${LANE}-server-certs"}
  server-logs: {<<: *logs, name: "${LANE}-server-logs"}
  client-www: {<<: *logs, name: "${LANE}-client-www"}
  client-downloads: {<<: *files, name: "${LANE}-client-downloads"}
  client-certs: {<<: *logs, name: "${LANE}-client-certs"}
  client-logs: {<<: *logs, name: "${LANE}-client-logs"}
  memif: {<<: *logs, name: "${LANE}-memif"}
