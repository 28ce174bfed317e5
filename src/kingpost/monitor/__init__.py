"""The unattended monitor: the clock, the store and the outbox."""
