"""A sentence without what makes no difference to its meaning."""

import unicodedata


def plain_text(text: str) -> str:
    """SigLIP 2 was trained on lower case, but its tokenizer does not lower it. Punctuation is noise here."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
    kept = (" " if unicodedata.category(mark)[0] == "P" and mark not in "'-" else mark for mark in text)
    return " ".join(filter(None, (word.strip("'-") for word in "".join(kept).split())))
