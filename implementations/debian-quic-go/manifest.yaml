format: 1
url: https://github.com/quic-go/quic-go
version: "0.50"
origin: Debian's package
logs: optional
