"""The client for any server with OpenAI's Chat Completions API, and the handling of how providers differ."""
