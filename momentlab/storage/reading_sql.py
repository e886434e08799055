"""Whether SQL only reads.

A statement's type cannot tell. DuckDB gives one type to everything that holds a PIVOT, EXPLAIN ANALYZE
runs what it explains, and a SELECT may have a COPY in its WITH clause.
"""

import re

import duckdb

from momentlab.errors import MomentlabError

_EXPLAIN = r"explain (analy[sz]e )?(\( [^()]* \) )?"
_OPENERS = "select|from|with|values|table|pivot|pivot_wider|unpivot|pivot_longer|describe|show|summarize"
_READS = re.compile(rf"({_EXPLAIN})?(\( )*({_OPENERS})\b[^;]*[; ]*")
# DuckDB may write to any file that it may read, also in a read-only transaction. These two functions run
# SQL that is given as text, which could hide a COPY.
_MAY_WRITE = re.compile(r"""(?<!\S)(copy|['"]?(query|json_execute_serialized_sql) \()(?!\S)""")


def check_only_reads(query: str) -> None:
    outline = _outline(query)
    if not _READS.fullmatch(outline):
        raise MomentlabError("SQL only reads here. Give one SELECT or PIVOT, or EXPLAIN of one.")
    if _MAY_WRITE.search(outline):
        raise MomentlabError("SQL only reads here, so it takes no COPY, and runs no SQL given as text.")


def _outline(query: str) -> str:
    """The bare words and the punctuation. Of anything quoted, only the opening quote and word are left."""
    encoded = query.encode().lower()  # The tokens' places count bytes.
    head = re.compile(rb"""['"]?[\w\x80-\xff]+|.""", re.DOTALL)
    places = [place for place, kind in duckdb.tokenize(query) if kind != duckdb.token_type.comment]
    return " ".join(found[0].decode() for place in places if (found := head.match(encoded, place)))
