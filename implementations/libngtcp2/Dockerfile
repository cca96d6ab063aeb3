ARG SDK_IMAGE=quicrig/sdk
ARG RUNTIME_IMAGE=quicrig/runtime

FROM ${SDK_IMAGE} AS build
# YOUR LIBRARY: this script installs it. Docker keeps the step, so an edit rebuilds only the next.
COPY library.sh .
RUN bash library.sh
COPY src .
# YOUR LIBRARY: the file `flags`, which that script wrote, says how to link it.
RUN cc -O2 -flto -Wall -Werror -o endpoint ./*.c @flags $(pkg-config --cflags --libs quicrig-endpoint) \
 && install -D -t /runtime/usr/local/bin endpoint

FROM ${RUNTIME_IMAGE}
COPY --from=build /runtime/ /
COPY --from=build /notices /usr/share/doc/quicrig/
