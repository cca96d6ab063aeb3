ARG SDK_IMAGE=quicrig/sdk
ARG RUNTIME_IMAGE=quicrig/runtime
ARG PGO=off

FROM ${SDK_IMAGE} AS build
# YOUR LIBRARY: this script installs it. Docker keeps the step, so an edit rebuilds only the next.
COPY library.sh .
RUN bash library.sh
COPY src .
ARG PGO
# YOUR LIBRARY: the file `flags`, which that script wrote, says how to link it.
RUN quicrig-guide "$PGO" ./endpoint sh -c \
      'cc -O2 -flto -Wall -Werror $GUIDANCE -o endpoint ./*.c @flags $(pkg-config --cflags --libs quicrig-endpoint)' \
 && install -D -t /runtime/usr/local/bin endpoint

FROM ${RUNTIME_IMAGE}
ARG PGO
LABEL org.quicrig.pgo=${PGO}
COPY --from=build /runtime/ /
COPY --from=build /notices /usr/share/doc/quicrig/
