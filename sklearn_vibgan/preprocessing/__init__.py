"""What is inferred from X: input type, speed channel, clipping levels and scaling."""
