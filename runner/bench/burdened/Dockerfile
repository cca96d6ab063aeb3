# quiche with a known handicap, which only its server has.
FROM quicrig/quiche
ARG BURDEN_US=0
ARG RATE=
ENV BURDEN_US=${BURDEN_US} RATE=${RATE}
COPY entrypoint.sh /
ENTRYPOINT ["bash", "/entrypoint.sh"]
