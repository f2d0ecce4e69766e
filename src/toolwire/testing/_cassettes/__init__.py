"""Recording the requests of a block to a file, and replaying them with no connection."""
