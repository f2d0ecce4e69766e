"""All vendor-specific code: dialects, model profiles, the provider table and the SDK transports."""
