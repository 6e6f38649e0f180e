# Tempo 2.10 as one process, keeping prompts whole. For a Tempo that you already run, copy the two marked settings,
# and for traces over 4 MB the sizes too.
usage_report:
  reporting_enabled: false

server:
  http_listen_port: 3200
  # A whole trace passes between Tempo's own parts in one message.
  grpc_server_max_recv_msg_size: 67108864
  grpc_server_max_send_msg_size: 67108864

distributor:
  # Marked: by default every string is cut at 2,048 bytes, in silence. Before 2.8 the key is max_span_attr_byte.
  max_attribute_bytes: 0
  receivers:
    otlp:
      protocols:
        grpc:
          endpoint: 0.0.0.0:4317
          max_recv_msg_size_mib: 64

querier:
  frontend_worker:
    grpc_client_config:
      max_send_msg_size: 67108864

overrides:
  defaults:
    ingestion:
      burst_size_bytes: 67108864
    global:
      # Marked: by default spans past 5 MB of a trace are dropped, and the sender is told that all went well.
      max_bytes_per_trace: 50000000

storage:
  trace:
    backend: local
    wal:
      path: /var/tempo/wal
    local:
      path: /var/tempo/blocks
