# The whole stack. Agents send to the Collector on port 4317 or 4318, and each verdict appears in its own trace.
#
#   export OTEL_PROMISES_TOKEN=$(openssl rand -hex 16)
#   docker compose up                         # Jaeger, at http://localhost:16686
#   docker compose --env-file tempo.env up    # Grafana, at http://localhost:3000; its first login is admin, admin
#   docker compose exec promises otel-promises diagnose last
name: otel-promises

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.150.1
    command: [--config=/etc/collector.yaml]
    volumes:
      - ./fan-out-${BACKEND:-jaeger}.yaml:/etc/collector.yaml:ro
    environment:
      COLLECTOR_HOST: 0.0.0.0
      PROMISES_ENDPOINT: http://promises:4318
      METRICS_ENDPOINT: http://promises:4318
      METRICS_TOKEN: ${OTEL_PROMISES_TOKEN:?set it to a secret of your own}
      OTEL_PROMISES_TOKEN: ${OTEL_PROMISES_TOKEN:?set it to a secret of your own}
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318

  promises:
    build:
      context: ..
      dockerfile: collector-config/Dockerfile
    command: [serve, --host, 0.0.0.0, --publish, "http://collector:4318"]
    environment:
      OTEL_PROMISES_TOKEN: ${OTEL_PROMISES_TOKEN:?set it to a secret of your own}
      OTEL_PROMISES_JAEGER_URL: ${JAEGER_URL-http://localhost:16686}
      OTEL_PROMISES_GRAFANA_URL: ${GRAFANA_URL-}
    volumes:
      - store:/data
    stop_grace_period: 15s

  jaeger:
    image: jaegertracing/jaeger:2.19.0
    command: [--set=receivers.otlp.protocols.grpc.max_recv_msg_size_mib=64]
    ports:
      - 127.0.0.1:16686:16686

  tempo:
    profiles: [tempo]
    image: grafana/tempo:2.10.7
    command: [-config.file=/etc/tempo.yaml]
    volumes:
      - ./tempo.yaml:/etc/tempo.yaml:ro
    ports:
      - 127.0.0.1:3200:3200

  grafana:
    profiles: [tempo]
    image: grafana/grafana:12.1.0
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./grafana-datasources.yaml:/etc/grafana/provisioning/datasources/tempo.yaml:ro
    ports:
      - 127.0.0.1:3000:3000

volumes:
  store:
