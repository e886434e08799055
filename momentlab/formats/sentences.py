"""A sentence without what makes no difference to its meaning."""

import re
import unicodedata

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_UNHEARD = re.compile("['\u0300-\u036f]")  # Apostrophes and accents.


def plain_text(text: str) -> str:
    """SigLIP 2 was trained on lower case, but its tokenizer does not lower it. Punctuation is noise here."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
    kept = (" " if unicodedata.category(mark)[0] == "P" and mark not in "'-" else mark for mark in text)
    return " ".join(filter(None, (word.strip("'-") for word in "".join(kept).split())))


def plain_words(text: str) -> str:
    """For finding words as people type them. In a language with no spaces, each character is a word."""
    text = _UNHEARD.sub("", unicodedata.normalize("NFD", plain_text(text).casefold()))
    return " ".join(UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFC", text)).replace("-", " ").split())
