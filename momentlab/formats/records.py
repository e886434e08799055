"""What the models of JSON records share: their kinds of field, and errors in plain words."""

import json
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
)

from momentlab.formats.text import seconds


class Record(BaseModel):
    # A command reads one format or two, and should not pay for building the rest.
    model_config = ConfigDict(defer_build=True)

    @classmethod
    def read(cls, value: Any) -> Self:
        """Raises a ValueError that names the field."""
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise ValueError(_explain(error)) from None


def _explain(error: ValidationError) -> str:
    # A union reports each of its branches, and the last is the most lenient.
    problems = error.errors()
    field = _field_of(problems[0]["loc"])
    problem = [one for one in problems if _field_of(one["loc"]) == field][-1]
    value = problem["input"]
    if not field:
        return f"expected a JSON object, not {json.dumps(value)[:60]}"
    if problem["type"] == "value_error":
        return f"in {field!r}, {problem['ctx']['error']}"
    is_item = isinstance(problem["loc"][-1], int)
    if problem["type"] == "missing" or (value is None and not is_item):
        return f"{field!r} is missing"
    return f"{field!r} cannot {'hold' if is_item else 'be'} {json.dumps(value)[:60]}"


def _field_of(location: tuple[int | str, ...]) -> str:
    """The path of names, without positions in lists and the branches of unions."""
    names = (part for part in location if isinstance(part, str) and part.isidentifier())
    return ".".join(name for name in names if name not in ("int", "float", "str"))


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value  # pandas writes 7 as 7.0.


def _ends(value: Any) -> list[Any]:
    if not isinstance(value, list) or len(value) < 2:
        raise ValueError(f"expected [start, end], not {json.dumps(value)[:60]}")
    return value[:2]


def _ends_and_score(value: Any) -> list[Any]:
    return value if isinstance(value, list) and len(value) == 3 else _ends(value) + (value[2:3] or [0.0])


def _rectangular(rows: list[list[float]]) -> list[list[float]]:
    if not rows or not rows[0] or any(len(row) != len(rows[0]) for row in rows):
        raise ValueError("expected a list of equally long lists of numbers")
    return rows


EmptyAsNone = BeforeValidator(lambda value: value or None)
Whole = Annotated[StrictInt, BeforeValidator(_whole)]
Name = Annotated[StrictInt | StrictStr, BeforeValidator(_whole)]
Positive = Annotated[StrictFloat, Field(gt=0)]
# Plain numbers, which are nearly all, take the first branch and never reach Python.
Seconds = Annotated[
    Annotated[StrictFloat, Field(allow_inf_nan=False)] | Annotated[Any, AfterValidator(seconds)],
    Field(union_mode="left_to_right"),
]
Span = Annotated[tuple[Seconds, Seconds], BeforeValidator(_ends)]
ScoredSpan = Annotated[tuple[Seconds, Seconds, Seconds], BeforeValidator(_ends_and_score)]
Matrix = Annotated[list[list[FiniteFloat]], AfterValidator(_rectangular)]
