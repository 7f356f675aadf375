# From the repository's root: docker build -f deploy/Dockerfile -t taskgrove .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path node --root /usr/local

FROM debian:bookworm-slim
COPY --from=build /usr/local/bin/taskgrove /usr/local/bin/
RUN useradd --uid 6788 --home-dir /data --create-home taskgrove
USER 6788
WORKDIR /data
VOLUME /data
EXPOSE 6788/udp 6788/tcp 6789/udp
ENTRYPOINT ["taskgrove"]
CMD ["node", "--peers", "/etc/taskgrove/IP.txt", "--data-dir", "/data/node"]
