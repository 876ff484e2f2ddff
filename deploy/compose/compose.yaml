# Three replicas on PostgreSQL, behind HAProxy on 127.0.0.1:8080. docs/production.md says how to run it.
# haproxy.cfg has run on HAProxy 2.6 with three local replicas. These images and Docker's DNS have not been tried.
name: lockgate

x-replica: &replica
  build: ../..
  restart: unless-stopped
  environment:
    # The `database` network is internal to this machine.
    LOCKGATE_DATABASE: postgres://lockgate:${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 24}@postgres/lockgate?sslmode=disable
    LOCKGATE_EVM_RPC: ${LOCKGATE_EVM_RPC:?set it to the URL of a node of the chain in lockgate.toml}
  volumes:
    - ./lockgate.toml:/etc/lockgate/lockgate.toml:ro
  networks: [front, database]
  depends_on:
    postgres:
      condition: service_healthy
  stop_grace_period: 90s
  read_only: true
  tmpfs:
    - /var/lib/lockgate:uid=10001,gid=10001,mode=700
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Each has a name of its own, so that they can be replaced one at a time.
  replica-1: *replica
  replica-2: *replica
  replica-3: *replica

  balancer:
    image: haproxy:3.2
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    networks: [front]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: lockgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 24}
    volumes:
      - database:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      # Over TCP, since the server that makes the database on a first start listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lockgate]
      interval: 2s
      retries: 30

networks:
  front:
  database:
    internal: true

volumes:
  database:
