format: 1
url: https://www.haproxy.org
version: "3.0"
origin: Debian's package
role: server
logs: optional
