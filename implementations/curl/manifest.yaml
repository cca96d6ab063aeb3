format: 1
url: https://curl.se
version: "8.14"
origin: Debian's package
role: client
http: [3]
discards: true
logs: optional
