"""PSVL: Zero-shot Natural Language Video Localization (Nam et al., 2021)."""
