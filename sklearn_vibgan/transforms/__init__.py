"""Augmentations as torch modules on the CPU: ``forward(batch, generator) -> batch``."""
