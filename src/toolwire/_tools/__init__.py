"""Tool definitions, argument validation, result serialization and toolsets."""
