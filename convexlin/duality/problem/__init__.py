"""The user's problem as it is written: its labels, attributes and integers, and whether it is supported."""
