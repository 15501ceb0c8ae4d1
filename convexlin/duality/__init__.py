"""Duals, bounds and verdicts for any continuous DCP problem."""
