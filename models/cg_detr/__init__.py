"""CG-DETR: Correlation-Guided Query-Dependency Calibration (Moon et al., 2023)."""
