format: 1
url: https://nginx.org
version: nginx 1.26, curl 8.14
origin: Debian's packages
transport: tcp
discards: true
logs: optional
