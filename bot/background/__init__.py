"""Work that no reply waits for: the job worker and its steps (summaries, facts, vectors)."""
