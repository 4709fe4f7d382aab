"""Source languages to IR."""
