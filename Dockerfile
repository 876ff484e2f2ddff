FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,sharing=locked,target=/usr/local/cargo/registry \
    --mount=type=cache,sharing=locked,target=/source/target \
    cargo build --release --locked --bin lockgate \
    && install --strip target/release/lockgate /lockgate

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 lockgate \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/lockgate --shell /usr/sbin/nologin lockgate \
    && install --directory --owner lockgate --group lockgate --mode 700 /var/lib/lockgate
COPY --from=build /lockgate /usr/local/bin/lockgate

USER 10001:10001
WORKDIR /var/lib/lockgate
ENV LOCKGATE_CONFIG=/etc/lockgate/lockgate.toml
EXPOSE 8080
# Not /ready: restarting the container would not mend a node or the database.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/health"]
ENTRYPOINT ["lockgate"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
