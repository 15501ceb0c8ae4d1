"""Proposing points, multipliers and certificates. Nothing here is believed until `check` accepts it."""
