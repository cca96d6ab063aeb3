format: 1
url: https://nginx.org/en/docs/quic.html
version: "1.26"
origin: Debian's package
role: server
logs: optional
