FROM python:3.12-slim AS build

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements.lock ./
RUN python -m venv /opt/backscroll \
    && /opt/backscroll/bin/pip install --require-hashes -r requirements.lock

# Without a network the build goes on, and the bot estimates token counts.
RUN mkdir /opt/tiktoken \
    && { TIKTOKEN_CACHE_DIR=/opt/tiktoken timeout 120 /opt/backscroll/bin/python -c \
        "import tiktoken; tiktoken.get_encoding('o200k_base'); tiktoken.get_encoding('cl100k_base')" 2>/dev/null \
    || echo "tiktoken's vocabulary was not fetched"; }

COPY pyproject.toml README.md ./
COPY adapters adapters
COPY bot bot
COPY storage storage
RUN /opt/backscroll/bin/pip install --no-deps .


FROM python:3.12-slim

# The embedded model's runtime needs OpenMP. Debian drops old versions, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 backscroll \
    && useradd --uid 10001 --gid 10001 --no-log-init --no-create-home --home-dir /data backscroll \
    && install -d -o backscroll -g backscroll -m 700 /data
COPY --from=build /opt/backscroll /opt/backscroll
# Writable, so that the bot can fetch the vocabulary itself if the build could not.
COPY --from=build --chown=10001:10001 /opt/tiktoken /opt/tiktoken

# TIKTOKEN_CACHE_DIR is no secret.
# hadolint ignore=DL3064
ENV PATH=/opt/backscroll/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    ORT_DISABLE_TELEMETRY=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    TIKTOKEN_CACHE_DIR=/opt/tiktoken \
    HF_HOME=/data/cache/huggingface \
    KF_RULE_CACHE_DIR=/data/cache/kingfisher \
    BACKSCROLL_CACHE=/data/cache \
    BACKSCROLL_DATABASE=/data/memory.db \
    BACKSCROLL_HTTP=0.0.0.0:8080

USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8080

HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python", "-m", "adapters.health_probe"]

# The bot is process 1 and handles SIGTERM itself, within Docker's ten seconds.
ENTRYPOINT ["backscroll"]
CMD ["run"]
