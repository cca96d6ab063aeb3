#!/bin/bash
# Compiles quic-go's interop client and server into /out, with the notices of what they hold.
set -euo pipefail

go=1.24
quic_go=golang-github-lucas-clemente-quic-go-dev
# Just what the two programs import. To install quic-go's package would bring a hundred others.
packages=(
  "golang-$go-go" "golang-$go-src" "$quic_go"
  golang-github-{francoispqt-gojay,marten-seemann-qpack}-dev
  golang-golang-x-{crypto,exp,net,sync,sys,text}-dev
)

work=$(mktemp -d)
cd "$work"
apt-get update
apt-get -o APT::Sandbox::User=root download "${packages[@]}"
for file in *.deb; do
  dpkg-deb --fsys-tarfile "$file" | tar -x --exclude=testdata --exclude='*_test.go' \
    --exclude="./usr/share/go-$go/test" --exclude="./usr/share/go-$go/src/cmd"
done

notices=/out/usr/share/doc/quicrig
mkdir -p /out/peer "$notices"
GO111MODULE=off GOPATH=$work/usr/share/gocode GOCACHE=$work/cache CGO_ENABLED=0 \
  "usr/lib/go-$go/bin/go" build -gcflags=all=-dwarf=false -ldflags='-s -w' -o /out/peer/ \
  github.com/quic-go/quic-go/interop/{client,server}

for package in "${packages[@]}"; do
  cp "usr/share/doc/$package/copyright" "$notices/$package.copyright"
done
printf "%s\t%s\tDebian's package\n" \
  quic-go "$(dpkg-deb --field "$quic_go"_*.deb Version)" \
  Go "$(dpkg-deb --field "golang-$go-go"_*.deb Version)" > "$notices/peer.tsv"
rm -rf "$work" /var/lib/apt/lists/*
