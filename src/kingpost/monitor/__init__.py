"""The unattended monitor: intake, analyses, the ledger and delivery."""
