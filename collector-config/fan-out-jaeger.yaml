# An OpenTelemetry Collector that sends every trace both to Jaeger and to otel-promises.
# The exporters keep their older names, otlp and otlphttp, which the most releases accept.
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
  # A log record outside any trace is no part of a run.
  filter/in_a_trace:
    error_mode: ignore
    logs:
      log_record:
        - trace_id == TraceID(0x00000000000000000000000000000000)

exporters:
  # Jaeger drops a batch over 4 MiB unless it runs with --set=receivers.otlp.protocols.grpc.max_recv_msg_size_mib=64.
  otlp/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-jaeger:4317}
    tls:
      insecure: true
  # `otel-promises serve --port 14318 --no-grpc`, since the Collector has the usual ports.
  otlphttp/promises:
    endpoint: ${env:PROMISES_ENDPOINT:-http://127.0.0.1:14318}
    headers:
      Authorization: Bearer ${env:OTEL_PROMISES_TOKEN:-none}
  # Name your metrics store here. The default is `serve`, which discards them, and wants its token if it has one.
  otlphttp/metrics:
    endpoint: ${env:METRICS_ENDPOINT:-http://127.0.0.1:14318}
    headers:
      Authorization: Bearer ${env:METRICS_TOKEN:-none}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp/jaeger, otlphttp/promises]
    # Some instrumentations send prompts and replies as log records.
    logs:
      receivers: [otlp]
      processors: [filter/in_a_trace, batch]
      exporters: [otlphttp/promises]
    # With no pipeline for them, an SDK logs an error for each batch of metrics.
    metrics:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlphttp/metrics]
