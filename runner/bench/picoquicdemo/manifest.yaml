format: 1
url: https://github.com/private-octopus/picoquic
origin: the example program of the picoquic that quicrig/picoquic holds
http: [0.9]
abilities: [perf]
discards: true
logs: optional
