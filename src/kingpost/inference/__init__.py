"""Posteriors and evidences for any prior and likelihood. Knows no structures."""
