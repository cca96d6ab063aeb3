# Adds to lane.yml for a lane whose holders make their own links, on one host.
services:
  client:
    # With one view of the process IDs, a holder can hand a link to another's namespace.
    pid: service:server
    depends_on: [server]
