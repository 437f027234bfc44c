"""Everything particular to Discord, through discord.py. Start at `client`, which wires the other modules together."""
