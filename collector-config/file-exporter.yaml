# A Collector that only writes files. Read them with `otel-promises import traces/`.
# In a container, mount a writable folder there.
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
  file:
    path: ${env:TRACES_FILE:-traces/otlp.jsonl}
    format: json
    # Without rotation or `append: true`, the file is emptied at each start. The two cannot be combined.
    rotation:
      max_megabytes: 100
      max_backups: 100

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [file]
    logs:
      receivers: [otlp]
      processors: [batch]
      exporters: [file]
