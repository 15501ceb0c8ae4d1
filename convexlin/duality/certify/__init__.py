"""Judging points and multipliers, wherever they came from. Nothing here calls a solver."""
