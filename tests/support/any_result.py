"""Hypothesis strategies for every result that the types allow, however senseless."""

from hypothesis import strategies as st
from msgspec import inspect

from diffcut._judge.results import Result, Verification
from support.results import HOSTILE

_MARKS = [*"`|\\*_~<>[]()!#@:$&-+=.,;\"' \n\t\r\x00é1a", "```", "~~~", "---", "1. ", "    ", "www."]
_pieces = st.sampled_from([*HOSTILE.split(" "), *_MARKS, "</script>", "[^1]", "a@b.invalid"])
hostile_text = st.lists(_pieces, max_size=6).map("".join)

# Mostly from a small pool, so that names meet: a row's stream has a control, and rows fold.
_text = st.sampled_from(["call", "as-recorded", ""]) | hostile_text
_count = st.integers(0, 4) | st.just(2**53)
_json = st.recursive(
    st.none() | st.booleans() | _count | _text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_text, inner, max_size=2),
    max_leaves=3,
)
_SIMPLE = {
    inspect.AnyType: _json,
    inspect.StrType: _text,
    inspect.IntType: _count,
    inspect.FloatType: st.floats(),
    inspect.BoolType: st.booleans(),
    inspect.BytesType: st.binary(max_size=8),
    inspect.NoneType: st.none(),
}


def _of(kind):
    match kind:
        case inspect.StructType(cls=cls, fields=fields):
            required = {field.name: _of(field.type) for field in fields if field.required}
            optional = {field.name: _of(field.type) for field in fields if not field.required}
            return st.fixed_dictionaries(required, optional=optional).map(lambda got: cls(**got))
        case inspect.UnionType(types=types):
            return st.one_of(*map(_of, types))
        case inspect.LiteralType(values=values):
            return st.sampled_from(values)
        case inspect.ListType(item_type=item):
            return st.lists(_of(item), max_size=4)
        case inspect.VarTupleType(item_type=item):
            return st.lists(_of(item), max_size=2).map(tuple)
        case inspect.TupleType(item_types=items):
            return st.tuples(*map(_of, items))
        case inspect.DictType(value_type=value):
            return st.dictionaries(_text, _of(value), max_size=2)
    return _SIMPLE[type(kind)]


_result, _verification = (_of(inspect.type_info(kind)) for kind in (Result, Verification))
any_results = st.lists(_result, min_size=1, max_size=2)
any_saved = any_results | st.lists(_verification, min_size=1, max_size=1)
