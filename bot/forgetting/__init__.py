"""All that leads to an erasure: deletes, edits, retention, and changes that the bot missed."""
