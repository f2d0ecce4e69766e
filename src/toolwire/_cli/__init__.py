"""The `toolwire` command. The library never imports it."""
