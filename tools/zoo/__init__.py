"""Builds quantized models the way their users do."""
