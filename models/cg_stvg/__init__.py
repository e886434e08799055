"""CG-STVG: Context-Guided Spatio-Temporal Video Grounding (Gu et al., 2024)."""
