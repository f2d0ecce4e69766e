"""JSON Schema: traversal, normalization, strict mode, coercion and validation."""
