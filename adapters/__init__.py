"""The outside world: one folder for each chat platform, and for models, embeddings, tokens, files and charts."""

import os

# These libraries report to their makers unless told otherwise before they are imported, and only adapters import them.
# onnxruntime would also store a device id. The second variable covers huggingface_hub and its downloader, hf-xet.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
