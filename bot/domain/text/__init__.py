"""Pure functions on text: decoding, escaping, splitting into posts, and the words that a text is indexed by."""
