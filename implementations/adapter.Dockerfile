# The image of a stack whose adapter is a member of this workspace.
ARG BUILDER_IMAGE
ARG RUNTIME_IMAGE=quicrig/runtime
ARG PGO=off

FROM ${BUILDER_IMAGE} AS binary
ARG PGO
COPY . /src
# These flags only here, since the dependencies and the tests would pay for them too.
RUN bash guide.sh "$PGO" /out/usr/local/bin/endpoint \
      bash cargo-step.sh binary "$(cat PACKAGE)" endpoint -C lto=fat -C codegen-units=1

FROM ${RUNTIME_IMAGE}
ARG PGO
LABEL org.quicrig.pgo=${PGO}
COPY --from=binary /out/ /
