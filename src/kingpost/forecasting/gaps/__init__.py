"""Filling gaps from both sides and from neighbouring channels."""
