"""Runs the linear layers of a PyTorch model through qk, in each quantization scheme."""
