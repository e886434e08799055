"""TVP: Text-Visual Prompting for 2D Temporal Video Grounding (Zhang et al., 2023)."""
