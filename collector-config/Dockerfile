# Build from the repository's root: docker build -f collector-config/Dockerfile .
FROM python:3.12-slim
COPY pyproject.toml README.md LICENSE /src/
COPY otel_promises /src/otel_promises
RUN pip install --no-cache-dir /src && useradd --create-home promises && install -d -o promises /data
USER promises
ENV OTEL_PROMISES_STORE=/data
VOLUME /data
EXPOSE 4317 4318
ENTRYPOINT ["otel-promises"]
# Beyond loopback, this needs OTEL_PROMISES_TOKEN.
CMD ["serve", "--host", "0.0.0.0"]
