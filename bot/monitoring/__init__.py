"""What the operator sees of a running bot: logs, metrics, health, and what each server spends."""
