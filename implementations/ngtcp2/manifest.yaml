format: 1
url: https://github.com/ngtcp2/ngtcp2
version: "1.11"
origin: Debian's package
http: [3]
discards: true
logs: optional
