"""Running the frameworks whose rounding qk reproduces."""
