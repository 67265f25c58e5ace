"""Network modules and loss functions."""
