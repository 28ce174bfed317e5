"""Where measurements meet the structure: studies, likelihoods, search and planning."""
