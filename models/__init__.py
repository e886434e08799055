"""Networks, losses, pretrained backbones and the one training loop."""
