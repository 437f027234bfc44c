"""Any server that speaks the Chat Completions API."""
