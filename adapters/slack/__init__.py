"""Everything particular to Slack, through Bolt in Socket Mode. Start at `client`, which wires the other modules."""
