"""How well predicted spans match true ones."""
