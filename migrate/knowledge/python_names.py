"""What the standard library and NumPy do to their arguments, and which names they have lost."""

_IN_PLACE = ("iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "iand", "ior", "ixor")
# Methods of lists, dicts, sets, deques and arrays.
CHANGING_METHODS = {
    "add", "append", "appendleft", "clear", "discard", "extend", "fill", "insert", "itemset", "pop",
    "popitem", "popleft", "put", "remove", "resize", "reverse", "rotate", "setdefault", "sort",
    "update", "__next__", "partition", "byteswap", "setfield", "__setitem__", "__delitem__",
    *(f"__{name}__" for name in _IN_PLACE),
}  # fmt: skip
CHANGE_THEIR_ARGUMENT = {
    "builtins.next", "numpy.add.at", "numpy.copyto", "numpy.fill_diagonal", "numpy.place",
    "numpy.put", "numpy.put_along_axis", "numpy.putmask", "numpy.ndarray.fill",
    *(f"operator.{name}" for name in (*_IN_PLACE, "setitem", "delitem")),
}  # fmt: skip
CHANGING_ATTRIBUTES = ("flat", "real", "shape", "dtype")  # of an array, when assigned to
# Where `out` stands among the arguments.
PLACE_OF_OUT = {
    f"numpy.{name}": place
    for place, names in {
        1: "abs absolute ceil cos exp floor log logical_not negative sign sin sqrt square tanh",
        2: "add divide dot matmul maximum minimum mod multiply power subtract true_divide",
        3: "clip cumsum",
    }.items()
    for name in names.split()
}
# Functions, methods and attributes whose result can share its data or items with their input.
VIEWS = {
    "T", "asarray", "ascontiguousarray", "atleast_1d", "atleast_2d", "broadcast_to", "diagonal",
    "enumerate", "expand_dims", "flat", "flip", "fliplr", "flipud", "get", "items", "moveaxis",
    "ravel", "reshape", "reversed", "split", "squeeze", "swapaxes", "transpose", "values", "view",
    "zip", "asanyarray", "frombuffer", "require", "real", "diag",
}  # fmt: skip
NUMBERS = {"numpy.prod", "numpy.product", "builtins.int", "builtins.float", "builtins.len"}
SCALARS = tuple(f"numpy.{name}" for name in ("sqrt", "log", "exp", "power"))  # given numbers
SMALL_INTEGERS = ("numpy.uint8", "numpy.int8", "numpy.uint16", "numpy.int16")
CLOCKS = ("time.", "uuid.")
DRAWS = ("numpy.random.", "random.", "tf.set_random_seed", "tf.random.set_", *CLOCKS)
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
NEW_IN_NUMPY_2 = ("numpy.trapezoid",)
REMOVED = (
    "inspect.getargspec", "numpy.asfarray", "numpy.cast", "numpy.find_common_type", "numpy.in1d",
    "numpy.msort", "numpy.warnings", "numpy.string_", "numpy.unicode_",
)  # fmt: skip
# Since NumPy 2, `from numpy import *` hides these built-ins too.
NEWLY_HIDDEN_BY_NUMPY = ("abs", "bool", "max", "min", "pow", "round")
HIDDEN_BY_NUMPY = ("all", "any", "divmod", "sum", *NEWLY_HIDDEN_BY_NUMPY)
# What the generated methods of a model class use.
WIRING_BUILT_INS = {
    "any", "bool", "enumerate", "getattr", "int", "isinstance", "len", "list", "range", "str",
    "super", "vars", "zip",
}  # fmt: skip
