FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package stockroom \
    && cp target/release/stockroom /stockroom

FROM debian:bookworm-slim
# The system's trust store, for TLS to RabbitMQ and Consul. MongoDB's driver has its own.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /stockroom /usr/local/bin/
# A number, so that an orchestrator can verify that it is not root.
USER 10001:10001
ENV STOCKROOM__HTTP__LISTEN=0.0.0.0:5000 \
    STOCKROOM__ADMIN__LISTEN=0.0.0.0:9464
EXPOSE 5000 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["stockroom", "health"]
ENTRYPOINT ["stockroom"]
CMD ["serve"]
