# quinn needs nothing but its crates. These are the versions that Cargo.toml pins.
ARG TOOLCHAIN_IMAGE=quicrig/toolchain
FROM ${TOOLCHAIN_IMAGE}
RUN mkdir -p /notices && printf "%s\t%s\tits makers' crate\n" rustls 0.23.49 ring 0.17.14 > /notices/tls.tsv
