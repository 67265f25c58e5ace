"""Validation, memory, random numbers and torch state. Nothing here is specific to vibration."""
