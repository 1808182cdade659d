"""Fixed rules that cut an enclitic off its word."""
