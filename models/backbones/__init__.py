"""Pretrained networks that stay frozen, and running them quickly."""
