"""The erasure state machine. `world` lists its steps, `model` checks every prompt, and `run` drives it."""
