"""What the standard library and NumPy do to their arguments, and which names they have lost."""

# Methods of lists, dicts, sets, deques and arrays.
CHANGING_METHODS = {
    "add", "append", "appendleft", "clear", "discard", "extend", "fill", "insert", "itemset", "pop",
    "popitem", "popleft", "put", "remove", "resize", "reverse", "rotate", "setdefault", "sort",
    "update", "__next__",
}  # fmt: skip
CHANGE_THEIR_ARGUMENT = {
    "builtins.next", "numpy.add.at", "numpy.copyto", "numpy.fill_diagonal", "numpy.place",
    "numpy.put", "numpy.put_along_axis", "numpy.putmask",
}  # fmt: skip
# Functions, methods and attributes whose result can share its data or items with their input.
VIEWS = {
    "T", "asarray", "ascontiguousarray", "atleast_1d", "atleast_2d", "broadcast_to", "diagonal",
    "enumerate", "expand_dims", "flat", "flip", "fliplr", "flipud", "get", "items", "moveaxis",
    "ravel", "reshape", "reversed", "split", "squeeze", "swapaxes", "transpose", "values", "view",
    "zip",
}  # fmt: skip
NUMBERS = {"numpy.prod", "numpy.product", "builtins.int", "builtins.float", "builtins.len"}
SCALARS = tuple(f"numpy.{name}" for name in ("sqrt", "log", "exp", "power"))  # given numbers
DRAWS = ("numpy.random.", "random.", "time.", "uuid.")
GENERATORS = {"numpy.random.RandomState", "numpy.random.default_rng", "random.Random"}

_ABSTRACT = "Callable Container Generator Hashable Iterable Iterator Mapping MutableMapping "
_ABSTRACT += "MutableSequence MutableSet Sequence Set Sized Collection Reversible"
_NUMPY = {
    "product": "prod",
    "cumproduct": "cumprod",
    "alltrue": "all",
    "sometrue": "any",
    "round_": "round",
    "row_stack": "vstack",
    "trapz": "trapezoid",
    "mat": "asmatrix",
    "float_": "float64",
    "bool8": "bool_",
    "asscalar": "ndarray.item",
    **dict.fromkeys(("NaN", "NAN"), "nan"),
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), "inf"),
}
# Gone since Python 3.7 and NumPy 1.18, with an exact equal.
RENAMED = {
    **{f"numpy.{old}": f"numpy.{new}" for old, new in _NUMPY.items()},
    **{f"numpy.{name}": name for name in ("int", "float", "bool", "object", "str", "complex")},
    **{f"collections.{name}": f"collections.abc.{name}" for name in _ABSTRACT.split()},
    "numpy.long": "int",
    "numpy.alen": "len",
    "fractions.gcd": "math.gcd",
    "time.clock": "time.process_time",
}
REMOVED = (
    "inspect.getargspec", "numpy.asfarray", "numpy.cast", "numpy.find_common_type", "numpy.in1d",
    "numpy.msort",
)  # fmt: skip
