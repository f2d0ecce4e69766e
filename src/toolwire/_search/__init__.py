"""Tool search: a toolset that offers a large catalogue through one search tool."""
