"""Work that no reply waits for: the job worker, its steps (summaries, facts, vectors), and periodic chores."""
