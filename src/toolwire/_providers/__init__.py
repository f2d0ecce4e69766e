"""The adapter interfaces (dialect, provider, quirks) and the provider registry."""
