"""From a declared study to its stored results."""
