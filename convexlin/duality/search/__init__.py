"""Strategies that propose certificates. Nothing here is believed: `certify` checks each one anew."""
