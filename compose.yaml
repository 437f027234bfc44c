# One bot on SQLite:        docker compose up -d
# Two bots on PostgreSQL:   docker compose --profile postgres up -d shard-0 shard-1
# Tokens and settings come from .env. The second also needs POSTGRES_PASSWORD there, of letters and digits.
# For Ollama on this machine: OPENAI_BASE_URL=http://host.docker.internal:11434/v1 (see docs/operations.md).

x-bot: &bot
  build: .
  env_file: .env
  restart: unless-stopped
  init: true
  extra_hosts: ["host.docker.internal:host-gateway"]  # this machine, on Linux too; localhost is the container

x-settings: &settings  # these win over .env, whose paths and addresses are the host's
  BACKSCROLL_CACHE: /data/cache
  BACKSCROLL_HTTP: 0.0.0.0:8080

x-shard: &shard
  <<: *bot
  profiles: [postgres]
  volumes: ["shard-cache:/data"]
  depends_on:
    postgres:
      condition: service_healthy

x-shard-settings: &shard-settings
  <<: *settings
  BACKSCROLL_DATABASE: postgresql://backscroll:${POSTGRES_PASSWORD:-}@postgres/backscroll

services:
  bot:
    <<: *bot
    environment:
      <<: *settings
      BACKSCROLL_DATABASE: /data/memory.db
    volumes: ["data:/data"]
    ports: ["127.0.0.1:8080:8080"]

  shard-0:
    <<: *shard
    environment:
      <<: *shard-settings
      BACKSCROLL_DISCORD_SHARDS: 0/2
    ports: ["127.0.0.1:8081:8080"]

  shard-1:
    <<: *shard
    environment:
      <<: *shard-settings
      BACKSCROLL_DISCORD_SHARDS: 1/2
    ports: ["127.0.0.1:8082:8080"]

  postgres:
    image: pgvector/pgvector:pg18
    profiles: [postgres]
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: backscroll
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=backscroll]
      interval: 5s
      retries: 20

volumes:
  data:
  shard-cache:
  postgres:
