"""Finding and ranking past messages for a question, by keywords and by meaning. `recall.Recall` is the way in."""
