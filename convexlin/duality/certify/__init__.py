"""The checker: pure functions from a program and certificates to claims. Nothing here solves or searches."""
