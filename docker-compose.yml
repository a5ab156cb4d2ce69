# Mosquitto, the service, Prometheus and Grafana, fed by a simulated home. See docs/operations.md.
# Every port is published on loopback only.

x-wattsplit: &wattsplit
  build: .
  environment: &login
    WATTSPLIT_BROKER__URL: mqtt://mosquitto:1883
    WATTSPLIT_BROKER__USERNAME: wattsplit
    WATTSPLIT_BROKER__PASSWORD_FILE: /run/broker/wattsplit.password

services:
  secrets:
    image: eclipse-mosquitto:2.0
    entrypoint: [sh, /make-secrets.sh, /secrets]
    volumes:
      - ./mosquitto/make-secrets.sh:/make-secrets.sh:ro
      - broker-secrets:/secrets/broker
      - http-token:/secrets/http
      - grafana-password:/secrets/grafana

  mosquitto:
    image: eclipse-mosquitto:2.0
    restart: unless-stopped
    depends_on: &after-secrets
      secrets: {condition: service_completed_successfully}
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - ./mosquitto/acl:/mosquitto/config/acl:ro
      - broker-secrets:/run/broker:ro
      - mosquitto:/mosquitto/data

  # Simulates a home, and trains its model on other days of it.
  train:
    <<: *wattsplit
    entrypoint: [sh, -ec]
    command:
      - |
        [ -e state/models/simulated-home.model ] && exit
        plant="--pv-kw 4 --wind-kw 1 --battery-kwh 5"
        wattsplit simulate -o past.csv --start $$(date -u -d '-31 days' +%F) --days 28 $$plant
        wattsplit simulate -o home.csv --start $$(date -u -d '-3 days' +%F) --days 365 --seed 1 $$plant
        wattsplit train past.csv -o state/models/simulated-home.model
    healthcheck: {disable: true}
    volumes: ["wattsplit:/data"]

  wattsplit:
    <<: *wattsplit
    restart: unless-stopped
    depends_on:
      mosquitto: {condition: service_started}
    environment:
      <<: *login
      WATTSPLIT_HTTP__HOST: 0.0.0.0
      WATTSPLIT_HTTP__TOKEN_FILE: /run/secrets/wattsplit_token
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - broker-secrets:/run/broker:ro
      - http-token:/run/secrets:ro
      - wattsplit:/data

  # Sends the past days at once, and then a reading each minute.
  replay:
    <<: *wattsplit
    command: [replay, home.csv, --meter, simulated-home, --speed, max]
    restart: on-failure
    depends_on:
      train: {condition: service_completed_successfully}
      wattsplit: {condition: service_healthy}
    environment:
      <<: *login
      WATTSPLIT_BROKER__USERNAME: operator
      WATTSPLIT_BROKER__PASSWORD_FILE: /run/broker/operator.password
    healthcheck: {disable: true}
    volumes:
      - broker-secrets:/run/broker:ro
      - wattsplit:/data:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    depends_on: *after-secrets
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - http-token:/run/secrets:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    depends_on: *after-secrets
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/wattsplit.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-password:/run/secrets:ro
      - grafana:/var/lib/grafana

  # The same home on three NATS servers and two workers:
  # `docker compose --profile cluster up cluster-replay`. See docs/cluster.md.
  nats-secrets:
    profiles: [cluster]
    image: nats:2.15.1-alpine
    entrypoint: [sh, /make-secrets.sh, /secrets, "nats-1:6222,nats-2:6222,nats-3:6222"]
    volumes:
      - ./deploy/nats/make-secrets.sh:/make-secrets.sh:ro
      - nats-secrets:/secrets

  nats-1: &nats
    profiles: [cluster]
    image: nats:2.15.1-alpine
    command: [nats-server, -c, /etc/nats/nats.conf]
    restart: unless-stopped
    depends_on:
      nats-secrets: {condition: service_completed_successfully}
    environment: &nats-environment
      NATS_NAME: nats-1
      NATS_LISTEN: "4222"
      NATS_MQTT_LISTEN: "1883"
      NATS_ROUTE_LISTEN: "6222"
      NATS_STORE: '"/data"'
    ports: ["127.0.0.1:1884:1883"]
    volumes:
      - &nats-conf ./deploy/nats/nats.conf:/etc/nats/nats.conf:ro
      - &nats-secrets nats-secrets:/etc/nats/secrets:ro
      - nats-1:/data

  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-2}
    ports: ["127.0.0.1:1885:1883"]
    volumes: [*nats-conf, *nats-secrets, "nats-2:/data"]

  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-3}
    ports: ["127.0.0.1:1886:1883"]
    volumes: [*nats-conf, *nats-secrets, "nats-3:/data"]

  worker: &worker
    profiles: [cluster]
    build: .
    command: [serve, --config, /etc/wattsplit.yaml]
    restart: unless-stopped
    deploy: {replicas: 2}
    depends_on:
      <<: *after-secrets
      nats-1: {condition: service_started}
      nats-2: {condition: service_started}
      nats-3: {condition: service_started}
    environment:
      WATTSPLIT_HTTP__HOST: 0.0.0.0
      WATTSPLIT_HTTP__TOKEN_FILE: /run/secrets/wattsplit_token
    volumes:
      - &worker-settings ./deploy/nats/worker.yaml:/etc/wattsplit.yaml:ro
      - &nats-passwords nats-secrets:/run/nats:ro
      - http-token:/run/secrets:ro

  # The page, the API and `export`. Its volume is a copy, which it fills again from NATS.
  fleet:
    <<: *worker
    command: [fleet, --config, /etc/wattsplit.yaml]
    deploy: {replicas: 1}
    ports: ["127.0.0.1:8001:8000"]
    volumes: [*worker-settings, *nats-passwords, "http-token:/run/secrets:ro", "fleet:/data"]

  cluster-models:
    profiles: [cluster]
    build: .
    command: [assign, state/models, --config, /etc/wattsplit.yaml]
    depends_on:
      train: {condition: service_completed_successfully}
      worker: {condition: service_healthy}
    healthcheck: {disable: true}
    volumes: [*worker-settings, *nats-passwords, "wattsplit:/data:ro"]

  cluster-replay:
    profiles: [cluster]
    build: .
    command: [replay, home.csv, --meter, simulated-home, --speed, max]
    restart: on-failure
    depends_on:
      cluster-models: {condition: service_completed_successfully}
      fleet: {condition: service_started}
    environment:
      WATTSPLIT_BROKER__URL: mqtt://nats-1:1883
      WATTSPLIT_BROKER__USERNAME: operator
      WATTSPLIT_BROKER__PASSWORD_FILE: /run/nats/operator.password
    healthcheck: {disable: true}
    volumes: [*nats-passwords, "wattsplit:/data:ro"]

volumes:
  broker-secrets:
  fleet:
  grafana:
  grafana-password:
  http-token:
  mosquitto:
  nats-1:
  nats-2:
  nats-3:
  nats-secrets:
  prometheus:
  wattsplit:
