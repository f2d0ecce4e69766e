"""Worker threads, event loops, and the drivers that perform I/O for sync and async callers."""
