"""The user's videos: listing their files, naming them, and reading back what is stored of them."""
