"""The way of a message: `intake` stores it, `scheduler` queues it, and `run` takes it to a delivered reply."""
