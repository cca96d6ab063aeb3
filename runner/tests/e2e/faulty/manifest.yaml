format: 1
name: test-faulty
datapaths: [udp, dpdk]
settings: [gso, sink, nonsense]
abilities: [perf, repeat]
