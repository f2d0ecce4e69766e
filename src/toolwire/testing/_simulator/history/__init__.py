"""Readers that flatten a request's system prompt and history into dialect-independent entries."""
