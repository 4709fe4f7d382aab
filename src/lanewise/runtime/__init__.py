"""Arguments, launch facts, dispatch and devices."""
