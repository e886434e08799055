"""From sound to lines of text, and from those to what search needs."""
