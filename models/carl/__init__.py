"""CARL: frame-wise action representations by sequence contrastive learning (Chen et al., 2022)."""
