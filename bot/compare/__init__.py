"""The work behind `backscroll compare`: replays one session through every strategy, on throw-away databases."""
