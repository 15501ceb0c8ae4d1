"""The `convexlin` command."""
