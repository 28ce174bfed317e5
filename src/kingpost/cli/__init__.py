"""Arguments in, words out. No numerics, and no heavy import before a command runs."""
