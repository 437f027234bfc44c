"""Work on text alone: decoding, escaping, splitting, and the words that it is found by."""
