"""Training loops on skorch."""
