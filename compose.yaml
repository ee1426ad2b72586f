# POSTGRES_PASSWORD=$(openssl rand -hex 16) docker compose up -d    (keep the password, in .env say)

x-skysieve: &skysieve
  build: .
  restart: unless-stopped
  init: true
  environment:
    SKYSIEVE_DATABASE_URL: postgresql://skysieve@database/skysieve
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    SKYSIEVE_PROXIES: ${SKYSIEVE_PROXIES:-0}
    SKYSIEVE_KEEP_DAYS: ${SKYSIEVE_KEEP_DAYS:-}
  volumes:
    - data:/data
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: skysieve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "skysieve"]
      interval: 5s
      retries: 12

  web:
    <<: *skysieve
    command: ["serve", "--host", "0.0.0.0", "--no-worker"]
    ports:
      - "127.0.0.1:8000:8000"

  worker:
    <<: *skysieve
    command: ["worker"]
    healthcheck:
      disable: true
    deploy:
      replicas: 2

volumes:
  data:
  database:
