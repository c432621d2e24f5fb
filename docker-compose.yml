# A container receives only the variables listed here. Those with no value come from the shell or from .env.
x-settings: &settings
  OPENCLAW_SECRETS_DIR: /secrets/app
  OPENCLAW_ALLOWED_HOSTS: ${OPENCLAW_ALLOWED_HOSTS:-localhost}
  OPENCLAW_MASTER_PASSPHRASE:
  OPENCLAW_BACKUP_EVERY_HOURS:
  OPENCLAW_BACKUP_KEEP_DAYS:
  OPENCLAW_PUBLIC_URL:
  OPENCLAW_LLM_URL:
  OPENCLAW_LLM_KEY:
  OPENCLAW_LLM_MODEL:
  OPENCLAW_LLM_TIMEOUT:
  OPENCLAW_MEMORY_MODEL:
  OPENCLAW_VISION_MODEL:
  OPENCLAW_MODEL_WINDOW:
  OPENCLAW_EMBEDDING_URL:
  OPENCLAW_EMBEDDING_KEY:
  OPENCLAW_EMBEDDING_MODEL:
  OPENCLAW_CONTEXT_FACTS:
  OPENCLAW_RECALL_GATE:
  OPENCLAW_RERANK:
  OPENCLAW_INDEX_CACHE_MB:
  OPENCLAW_MERGE_EVERY_HOURS:
  OPENCLAW_MERGE_WITHIN_DAYS:
  OPENCLAW_MERGE_SIMILARITY:
  OPENCLAW_DECAY_EVERY_HOURS:
  OPENCLAW_DECAY_AFTER_DAYS:
  OPENCLAW_DECAY_BELOW_USES:
  OPENCLAW_EXPIRE_EVERY_HOURS:
  OPENCLAW_MODERATE_PRIVATE:
  OPENCLAW_FLAGGED_WORDS:
  OPENCLAW_RATE_LIMIT:
  OPENCLAW_LOG_REQUESTS:

x-app: &app
  build: .
  init: true
  restart: unless-stopped
  environment: *settings
  # Linux has no name for the host, where a model may run, unless it is given one.
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes: [app-secrets:/secrets/app:ro, key:/key, cache:/cache, backups:/backups]
  depends_on:
    migrate: {condition: service_completed_successfully}
    valkey: {condition: service_healthy}

services:
  secrets:
    build: .
    entrypoint: [sh, docker/make-secrets, /secrets, postgres, valkey]
    volumes: [app-secrets:/secrets/app, admin-secrets:/secrets/admin]

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 256m
    command: [postgres, -c, random_page_cost=1.1, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_PASSWORD_FILE: /secrets/admin/postgres_password
    volumes: [admin-secrets:/secrets/admin:ro, postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 5s
      retries: 60
    depends_on:
      secrets: {condition: service_completed_successfully}

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, /secrets/app/valkey.conf]
    volumes: [app-secrets:/secrets/app:ro]
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q -e PONG -e NOAUTH"]
      interval: 5s
    depends_on:
      secrets: {condition: service_completed_successfully}

  # The only one of ours that has the owner's and the superuser's passwords, so it also runs `restore`.
  migrate:
    build: .
    entrypoint: [sh, docker/migrate, /secrets/admin/postgres_password, postgres]
    command: []
    environment:
      <<: *settings
      OPENCLAW_SECRETS_DIR: /secrets/app:/secrets/admin
    volumes: [app-secrets:/secrets/app:ro, admin-secrets:/secrets/admin:ro, key:/key, cache:/cache, backups:/backups]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *app
    command: [web]
    ports: ["127.0.0.1:8000:8000"]
    # It is ready only while the database, the broker and a worker for every queue answer.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 1m

  index-worker:
    <<: *app
    command: [worker, index, bulk]

  model-worker:
    <<: *app
    command: [worker, model, files]

  beat:
    <<: *app
    command: [beat]

volumes:
  postgres:
  # The master key has a volume of its own, so that a copy of the data does not hold it.
  key:
  cache:
  backups:
  app-secrets:
  admin-secrets:
