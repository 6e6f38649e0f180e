"""What tracing platforms export: one row a span, each platform in its own spelling."""
