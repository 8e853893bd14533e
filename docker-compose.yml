# A stack for trying Stockroom out, reachable from this machine only.
#
#   docker compose up --build --scale stockroom=3
#   docker compose port --index 1 stockroom 5000     # where an instance's API is published
#   docker compose exec stockroom stockroom product list
name: stockroom

services:
  stockroom:
    build: .
    restart: unless-stopped
    environment:
      STOCKROOM__MONGO__URL: mongodb://mongo:27017/?replicaSet=rs0
      STOCKROOM__RABBITMQ__URL: amqp://guest:guest@rabbitmq:5672/%2f
      # For signing in to the console, and for the HTTP API.
      STOCKROOM__ADMIN__TOKEN: ${ADMIN_TOKEN:-local-development}
    # Docker chooses the host's ports, so that any number of instances can run.
    ports:
      - 127.0.0.1::5000
      - 127.0.0.1::9464
    depends_on:
      mongo:
        condition: service_healthy
      rabbitmq:
        condition: service_healthy
    # Stockroom itself takes at most ten seconds to drain.
    stop_grace_period: 15s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]

  # From the host: mongodb://127.0.0.1:27017/?directConnection=true
  mongo:
    # MongoDB 8 does not start on Linux 6.19 to 7.0.13. There, set MONGO_VERSION=7.0.
    image: mongo:${MONGO_VERSION:-8.0}
    command: [--replSet, rs0, --bind_ip_all]
    ports:
      - 127.0.0.1:${MONGO_PORT:-27017}:27017
    volumes:
      - mongo:/data/db
    # Transactions need a replica set. The first check initiates it, and it is healthy once primary.
    healthcheck:
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - |
          if (!db.hello().setName) rs.initiate({ _id: "rs0", members: [{ _id: 0, host: "mongo:27017" }] });
          quit(db.hello().isWritablePrimary ? 0 : 1);
      interval: 5s
      timeout: 10s
      start_period: 60s

  rabbitmq:
    image: rabbitmq:4.2
    # The broker files its data under its host name, which would otherwise change.
    hostname: rabbitmq
    ports:
      - 127.0.0.1:${RABBITMQ_PORT:-5672}:5672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      # As root, a check that ran first would create a cookie that the broker cannot read.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, --quiet, check_port_connectivity]
      interval: 5s
      timeout: 10s
      start_period: 60s

volumes:
  mongo:
  rabbitmq:
