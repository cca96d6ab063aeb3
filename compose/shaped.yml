# Adds to simulated.yml for a lane whose link is the shaper's.
services:
  sim:
    # The most there is. With fewer, an endpoint that polls gets whole time slices of a shared core.
    cpu_shares: 262144
