"""What a fact is, the relations that it may have, and the terms that it is stored under."""
