# An OpenTelemetry Collector that sends every trace both to Tempo and to otel-promises.
# Prefer this to `pull tempo`: here otel-promises gets the spans before Tempo has cut them.
receivers:
  otlp:
    protocols:
      # Spans that hold prompts soon pass the defaults of 4 MiB and 20 MiB.
      grpc:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4317
        max_recv_msg_size_mib: 64
      http:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4318
        max_request_body_size: 67108864

processors:
  batch:
    # With no maximum, one batch can outgrow what a gRPC receiver takes.
    send_batch_size: 64
    send_batch_max_size: 64

exporters:
  otlp/tempo:
    endpoint: ${env:TEMPO_ENDPOINT:-tempo:4317}
    tls:
      insecure: true
    # With several tenants:
    # headers:
    #   X-Scope-OrgID: team-a
  # `otel-promises serve --port 14318 --no-grpc`, since the Collector has the usual ports.
  otlphttp/promises:
    endpoint: ${env:PROMISES_ENDPOINT:-http://127.0.0.1:14318}
    headers:
      Authorization: Bearer ${env:OTEL_PROMISES_TOKEN:-none}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp/tempo, otlphttp/promises]
    # Some instrumentations send prompts and replies as log records.
    logs:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlphttp/promises]
