"""The status page and a page for each channel."""
