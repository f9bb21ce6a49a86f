# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t emostream:cpu .
#   docker build -f deploy/Dockerfile --target full -t emostream:full .
FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir -c deploy/constraints.txt .

# torch's wheels bring their own CUDA libraries, so the host needs only the driver.
FROM build AS build-full
RUN /opt/venv/bin/pip install --no-cache-dir -c deploy/constraints.txt '.[gpu,train]' \
    && scripts/fetch-lexicons /opt/venv

FROM python:3.12-slim AS runtime
RUN useradd --uid 10001 --home-dir /var/lib/emostream --create-home emostream \
    && install -d -o emostream -m 700 /var/lib/emostream-state
ENV PATH=/opt/venv/bin:$PATH EMOSTREAM_REGISTRY=/var/lib/emostream/registry \
    EMOSTREAM_STATE_DIR=/var/lib/emostream-state
USER 10001
WORKDIR /var/lib/emostream
ENTRYPOINT ["emostream"]
CMD ["worker"]

# The GPU worker and the trainer.
FROM runtime AS full
# On a GPU, torch hands some operations to Triton, which compiles a launcher for each.
USER root
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
USER 10001
COPY --from=build-full /opt/venv /opt/venv

# The CPU worker and the dashboard: no torch.
FROM runtime AS cpu
COPY --from=build /opt/venv /opt/venv
