"""What the worst text costs: each function that reads text, then the whole core."""
