"""The run loop. It performs no I/O and uses no clock, thread or randomness: it yields commands."""
