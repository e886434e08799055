"""Cutting a caption into claims: short sentences, each of which the frames can bear out or not.

"A man is standing in a kitchen, holding a cup, and talking to the camera" claims that he holds a cup.
"""

import re
from collections.abc import Iterator

from momentlab.metrics.sense import sense_of
from momentlab.models.labelling.simplifier import verb_lemma

LONGEST_UNFINISHED = 14  # A caption of more words than this with no full stop was cut short.

_PICTURE = r"(?:the|this) (?:image|video|picture|scene)"
_LEAD_IN = rf"^(?:in {_PICTURE},?|{_PICTURE} (?:shows|depicts|features|captures|is of)|there (?:is|are)) "
_HEDGE = r"possibly|perhaps|probably|likely|seemingly|suggesting|appear(?:s|ing)?|as if"
_GUESS = rf",? (?:and |who |which )?(?:{_HEDGE})\b.*"
_SCENERY = r",? with [^,]* in the (?:back|fore)ground| in (?:a|the) room$| in (?:his|her|their) hands?$"
_DETERMINER = r"(?:an?|the|another|two|three|some|several|one|he|she|they)"
_NEW_ACTOR = rf"{_DETERMINER}\b(?: [\w'-]+){{0,3}} (?:is|are) "
# Where a second action, or a second actor, begins.
_JOINT = (
    rf"(?:,? (?:and|while)(?: then)?|,) (?=(?:is |are )?\w+ing\b|{_NEW_ACTOR})"
    r"| (?=(?:holding|carrying|using|playing|looking) (?:an?|the|at|his|her)\b)"
)
_NOUNS_IN_ING = frozenset("building ceiling clothing railing king ring string thing wing".split())
# What is about no event, and what means nothing once it is cut loose.
_NO_CLAIM = (
    rf"^(?:i|one|the other|{_PICTURE})\b|\b(?:is|are) (?:wearing|looking around|dressed)\b"
    r"|ing(?: \w+)? (?:it|them|something|someone)$"
)
_NO_NEWS = sense_of("standing nearby in a room")
# A captioner adds these to anything. They count only where it has nothing else to say.
_PADDING = r"\b(?:is|are) (?:standing|seen) (?:in|inside)\b(?! front)|\b(?:to|at|for|facing) the camera\b"


def claims_of(caption: str) -> list[str]:
    clauses = (re.sub(_SCENERY, "", clause) for clause in _clauses(_trimmed(caption)))
    claims = [claim for claim in clauses if _says_something(claim)]
    doings = [claim for claim in claims if not re.search(_PADDING, claim)]
    return list(dict.fromkeys(doings or claims))


def _trimmed(caption: str) -> str:
    sentence, *rest = re.split(r"[.!?](?:\s|$)", " ".join(caption.split()))
    if not rest and len(sentence.split()) > LONGEST_UNFINISHED:
        sentence = sentence.rpartition(",")[0]
    for pattern in (_LEAD_IN, _GUESS):
        sentence = re.sub(pattern, "", sentence, flags=re.IGNORECASE)
    return sentence[:1].lower() + sentence[1:]


def _clauses(sentence: str) -> Iterator[str]:
    """Each with a subject and a finite verb, where the caption has an action."""
    actor = ""  # With its "is" or "are".
    last_object = "it"
    for piece in _pieces(sentence):
        subject, action = _subject_and_action(
            re.sub(r"(?<=ing )((?:\w+ )?)it$", rf"\g<1>{last_object}", piece)
        )
        if found := re.fullmatch(r"\w+ing ((?:an?|the|his|her)(?: \w+){1,2})", action):
            last_object = found[1]
        if subject and subject not in ("he is", "she is", "they are"):
            actor = subject
        if action:
            yield f"{actor or 'someone is'} {action}"
        else:
            actor = _with_be(piece)
            if piece == sentence or not re.fullmatch(rf"{_DETERMINER}( \w+){{1,2}}", piece):
                yield piece


def _pieces(sentence: str) -> list[str]:
    pieces = []
    start = 0
    for joint in re.finditer(_JOINT, sentence):
        before = sentence[start : joint.start()]
        following = sentence[joint.end() :].split()[0]
        # In "a man and a woman are dancing" the two share one verb.
        begins_clause = _is_action(following) or (
            not following.endswith("ing") and _subject_and_action(before)[1]
        )
        if begins_clause and not re.search(r"\b(?:is|are|seen)$", before):
            pieces.append(before)
            start = joint.end()
    return [*pieces, sentence[start:]]


def _subject_and_action(piece: str) -> tuple[str, str]:
    """As in "a man is" and "holding a cup". Both are empty if it has no such form."""
    if _is_action(piece.partition(" ")[0]):
        return "", piece
    if finite := re.match(r"(.*?)\b(is|are) (?:seen )?(.+)", piece):
        subject, be, action = finite.groups()
        return subject and subject + be, action
    bare = re.match(rf"(?:({_DETERMINER}(?: \w+){{1,2}}?)|(\w+)) (\w+ing)( .+)", piece)
    if bare and _is_action(bare[3]):
        return _with_be(bare[1] or f"the {bare[2]}"), bare[3] + bare[4]
    return "", ""


def _with_be(subject: str) -> str:
    is_plural = re.search(r"^(?:two|three|some|several|they)\b| and |(?:[^s]s|people|men|children)$", subject)
    return f"{subject} {'are' if is_plural else 'is'}"


def _is_action(word: str) -> bool:
    return word.endswith("ing") and word not in _NOUNS_IN_ING and verb_lemma(word) is not None


def _says_something(claim: str) -> bool:
    return not re.search(_NO_CLAIM, claim, re.IGNORECASE) and not sense_of(claim) <= _NO_NEWS
