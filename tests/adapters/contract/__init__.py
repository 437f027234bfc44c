"""What bot/domain/ports.py promises, on every platform. A new one adds its rig to `RIGS` in conftest.py."""
