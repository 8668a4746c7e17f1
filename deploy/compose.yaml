# A fleet on one host: Postgres, Temporal, one server and two workers. docs/fleet.md says how to start it.
name: capstan

x-capstan: &capstan
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      UID: ${CAPSTAN_UID:-1000}
  # The model and its key: CAPSTAN_MODEL, and the provider's variable.
  env_file: .env
  environment:
    # The network is Compose's own. Between hosts, leave sslmode out.
    CAPSTAN_DATABASE_URL: postgres://capstan:${POSTGRES_PASSWORD:?set it in deploy/.env, in letters and digits}@postgres/capstan?sslmode=disable
    CAPSTAN_AUDIT_KEY_FILE: /run/secrets/audit_key
    CAPSTAN_TEMPORAL: temporal:7233
  secrets: [audit_key]
  depends_on:
    postgres: { condition: service_healthy }
    temporal: { condition: service_healthy }
  cap_drop: [ALL]
  # Each task's sandbox needs user namespaces and a /proc of its own, which the engine's defaults forbid.
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined, no-new-privileges=true]
  stop_grace_period: 30s
  restart: unless-stopped

services:
  serve:
    <<: *capstan
    ports: ["127.0.0.1:8420:8420"]
    volumes:
      - state:/var/lib/capstan
      - ${CAPSTAN_CHECKOUT:?set it in deploy/.env to the checkout to serve}:/srv/repo
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:8420/healthz"]

  worker:
    <<: *capstan
    command: [follow-origin, /srv/origin, /srv/repo, capstan, worker, --repo, main=/srv/repo]
    # Each worker has a state folder and a clone of its own, and both may be thrown away.
    volumes:
      - ${CAPSTAN_CHECKOUT:?}:/srv/origin:ro
      - /srv/repo
    deploy:
      replicas: 2

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: capstan
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, capstan]
      interval: 3s
      retries: 20
    restart: unless-stopped

  # Temporal's one-process server. It keeps nothing: after a restart `serve` offers every due task again.
  temporal:
    image: docker.io/temporalio/temporal
    command: [server, start-dev, --ip, 0.0.0.0, --headless, --dynamic-config-value, matching.enableFairness=true]
    healthcheck:
      test: [CMD, temporal, operator, cluster, health]
      interval: 3s
      retries: 20
    restart: unless-stopped

secrets:
  audit_key:
    file: ./audit.key

volumes:
  state:
  database:
