"""From a sentence to moments, and from one video to another."""
