"""Content, messages, the conversation history and their serialization."""
