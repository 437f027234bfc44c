"""The small model that answers on the CPU when no server is set."""
