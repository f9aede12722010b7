"""The Python that means the same after the rewrite. What no table or rule takes is declined."""

from enum import Enum, StrEnum


def _words(text: str, prefix: str = "") -> set[str]:
    return {prefix + word for word in text.split()}


def is_listed(name: str, table: set[str]) -> bool:
    """Whether the table has a library name, or a module or class that holds it."""
    while name and name not in table:
        name = name.rpartition(".")[0]
    return bool(name)


# Statements and expressions, by LibCST's names: Python 3.8's, without `async`.
SYNTAX = _words("""
    AnnAssign Assert Assign AugAssign Break ClassDef Continue Del Expr For FunctionDef Global If
    Import ImportFrom Nonlocal Pass Raise Return SimpleStatementLine Try While With
    Attribute BinaryOperation BooleanOperation Call Comparison ConcatenatedString Dict DictComp
    Ellipsis Float FormattedString GeneratorExp IfExp Imaginary Integer Lambda List ListComp Name
    NamedExpr Set SetComp SimpleString StarredElement Subscript Tuple UnaryOperation Yield
""")
# Those that a ModelV1 may define. Others change how RLlib, Keras and our code treat the instance.
SPECIAL_MEMBERS = _words("""
    __init__ __init_subclass__ __repr__ __str__ __doc__ __name__ __metaclass__ __author__
    __version__ __slots__
""")

# Gives the same for the same arguments, and so may run on every pass where it ran once.
REPEATABLE = {
    *_words("tf tf2 slim snt rllib numpy scipy tree six gymnasium"),
    *_words("abc array cmath collections contextlib copy dataclasses decimal enum"),
    *_words("fractions functools itertools logging math numbers operator pprint re"),
    *_words("statistics string struct textwrap types typing warnings"),
    *_words("json.dumps json.loads ast.literal_eval os.path os.sep"),
    *_words("inspect.isclass inspect.isfunction inspect.ismethod"),
    *_words("float_info maxsize stderr stdout exit", "sys."),
    *_words("""
        abs all any bin bool bytearray bytes callable chr classmethod complex dict divmod enumerate
        filter float format frozenset getattr hasattr hash hex id int isinstance issubclass iter
        len list map max min next object oct ord pow print property range repr reversed round set
        slice sorted staticmethod str sum super tuple type zip
        __name__ __file__ __class__ __debug__ __doc__
    """, "builtins."),
}  # fmt: skip
# Within those, what reads a file, draws or remembers. `python_names.DRAWS` has the generators.
NOT_REPEATABLE = _words("load loadtxt genfromtxt fromfile", "numpy.")
NOT_REPEATABLE |= _words("scipy.stats functools.lru_cache functools.cache")
# What else of the standard library a hook may use, since it still runs once.
ONCE = {
    *_words("argparse base64 codecs configparser csv datetime glob gzip hashlib io json os"),
    *_words("bisect heapq pathlib pickle random secrets shutil tempfile time uuid zipfile zlib"),
    *_words("builtins.open sys.argv sys.path threading.Lock threading.RLock"),
    *_words("sys.platform multiprocessing.cpu_count socket.gethostname"),
}
# Within all these, what asks a value for its class or a member unseen.
NEVER = _words("functools.singledispatch operator.attrgetter operator.methodcaller")


def is_repeatable(name: str) -> bool:
    is_class_or_constant = name.startswith("builtins.") and name[9].isupper()
    is_known = is_listed(name, REPEATABLE) and not is_listed(name, NOT_REPEATABLE)
    return is_known or is_class_or_constant


def is_allowed(name: str) -> bool:
    return name not in NEVER and (is_repeatable(name) or is_listed(name, ONCE | NOT_REPEATABLE))


class Kind(Enum):
    """A value whose class is another after the rewrite."""

    TENSOR = "a tensor"
    OBSERVATION = "an observation"  # a tensor, or a dict or list of them
    SAME_TENSOR = "the result of a cast or dropout, which could be its very input"
    RUN = "the outputs and state of an RNN"
    STATE = "an RNN's state"
    FLAG = "`is_training`, which was a tensor"
    VARIABLE = "a variable"
    VARIABLE_TYPE = "a variable's `dtype`, which was `float32_ref`"
    SHAPE = "a shape"
    WHOLE_SHAPE = "a shape with an unknown size"
    SIZE = "a `Dimension`"
    COMPUTED_SIZE = "a `Dimension` that may be 0"
    ANY_SIZE = "a `Dimension` that may be unknown"
    LAYER = "a layer of `tf.layers` or Sonnet"
    KERAS_LAYER = "a Keras layer in a hook"
    CELL = "an RNN cell"
    INITIALIZER = "an initializer or regularizer"
    SCOPE = "a variable scope"
    SPACE = "a space"
    INPUTS = "the input dict"
    BATCH = "RLlib's batch, which has other columns today"
    MODEL = "the model"


class Use(StrEnum):
    """What Python does with a value. Other uses are ".member", ".member=", or a function's name."""

    PASS = "passing it on"  # to a variable, a container, the project's code or TensorFlow
    COMPUTE = "computing with it"  # in a function of numbers, or as an index
    OPERATOR = "an operator"  # arithmetic or `<`
    ITERATE = "going through it"
    TRUTH = "testing its truth"
    EQUAL = "`==` or `!=`"
    EQUAL_TEXT = "comparing it with text"
    IDENTITY = "`is` or `id`"
    IS_NONE = "comparing it with `None`"
    IS_BOOL = "`is True` or `is False`"
    KEY = "looking it up"
    TEXT = "turning it into text"
    REPR = "its `repr`"
    SEARCH = "`in`"
    ISINSTANCE = "a type test"
    CLASS = "asking for its class"
    NUMPY = "handing it to NumPy"
    ANY_MEMBER = "reading an attribute"


# These reach into a list or dict, and so are uses of its items too.
DEEP_USES = {Use.EQUAL, Use.TEXT, Use.REPR, Use.NUMPY, "copy.deepcopy", "pickle.dumps"}
# What a library function does with its arguments.
FUNCTIONS = {
    name: use
    for use, names in {
        Use.PASS: _words("callable dict print setattr slice super True False", "builtins.")
        | _words("tf tf2 slim snt rllib tree six collections contextlib dataclasses functools")
        | _words("logging pprint types typing warnings gym gymnasium"),
        Use.COMPUTE: _words("abs divmod float int pow range round", "builtins.")
        | _words("add sub mul truediv floordiv mod pow neg abs matmul getitem index", "operator.")
        | _words("iadd isub imul itruediv lt le gt ge and_ or_ xor invert setitem", "operator.")
        | {"math"},
        Use.ITERATE: _words("enumerate filter iter len list map max min next reversed", "builtins.")
        | _words("sorted sum tuple zip all any set frozenset", "builtins.")
        | _words("itertools random.choice random.sample random.shuffle"),
        Use.TRUTH: _words("bool None", "builtins."),  # as in `filter(None, xs)`
        Use.IDENTITY: _words("builtins.id operator.is_ operator.is_not"),
        Use.KEY: {"builtins.hash"},
        Use.TEXT: _words("format str", "builtins."),
        Use.REPR: {"builtins.repr"},
        Use.ISINSTANCE: _words("builtins.isinstance numpy.isscalar inspect"),
        Use.CLASS: {"builtins.type"},
        Use.NUMPY: {"numpy", "scipy"},
    }.items()
    for name in names
}
# And with their items.
ON_ITEMS = {
    **dict.fromkeys(("builtins.all", "builtins.any"), Use.TRUTH),
    **dict.fromkeys(("builtins.set", "builtins.frozenset", "collections.Counter"), Use.KEY),
    "builtins.dict.fromkeys": Use.KEY,
}
# What reading changes, so that a second pass finds it otherwise.
USED_UP = _words("enumerate filter iter map open reversed zip", "builtins.")
USED_UP |= {"itertools", "collections.defaultdict"}
# Changes in place that do nothing more when they are made again.
IDEMPOTENT = _words("add clear discard fill sort update")
# Methods that look their first argument up.
SEARCHES = _words("add count discard get index pop remove setdefault")
# An operation may give a list, dict, named tuple or `TensorArray`. No tensor has these members.
OF_CONTAINERS = _words("""
    append clear copy count extend get index insert items keys pop popitem remove reverse
    setdefault sort update values _asdict _fields _replace c h hidden cell indices
    read write stack unstack gather concat size
""", ".")  # fmt: skip

# A use that raised an error, as the truth of a graph's tensor did, is safe: the code never got
# there. rules/python/exceptions.py looks at the errors that were caught.
_PLAIN: set[str] = {Use.PASS, Use.COMPUTE, Use.OPERATOR, Use.ITERATE, Use.TRUTH}
_PLAIN |= {Use.EQUAL_TEXT, Use.IS_BOOL}
_ANY = {*_PLAIN, Use.SEARCH, Use.IS_NONE, Use.ISINSTANCE}
_OBJECT = {*_ANY, Use.IDENTITY, Use.EQUAL, Use.KEY}
_TENSOR = {*_ANY, Use.IDENTITY, *_words("shape get_shape set_shape dtype __len__ __iter__", ".")}
_TENSOR |= _words("__add__ __sub__ __mul__ __truediv__ __neg__ __getitem__", ".")
_COPIES = _words("copy deepcopy", "copy.")
_SHAPE = {*_ANY, *_COPIES, Use.NUMPY} | _words("""
    as_list dims ndims rank concatenate merge_with num_elements is_fully_defined with_rank
    with_rank_at_least with_rank_at_most is_compatible_with assert_is_compatible_with
    assert_has_rank assert_same_rank assert_is_fully_defined __len__ prod tolist astype
""", ".")  # fmt: skip
_SIZE = {*_PLAIN, Use.KEY, Use.NUMPY, *_COPIES}
_LAYER = _OBJECT | _words("""
    __call__ apply units filters kernel_size strides padding rate activation use_bias trainable
    build built compute_output_shape
""", ".")  # fmt: skip
_CELL = _words("__call__ state_size output_size zero_state get_initial_state initial_state", ".")
_OF_KERAS_MODELS = _words("""
    name _name add summary layers get_layer input inputs output outputs input_shape output_shape
    cell compute_mask count_params get_config supports_masking
""", ".")  # fmt: skip
_OF_SPACES = _words("""
    shape dtype n nvec low high spaces original_space original_space= sample seed is_bounded
    bounded_above bounded_below child_space max_len dim concentration
""", ".")  # fmt: skip
_OF_BATCHES = _words("get copy update pop", ".") | {"copy.copy"}
_OF_REPEATED_VALUES = _words("lengths max_len unbatch_all unbatch_repeat_dim", ".")

SAFE_USES: dict[Kind, set[str]] = {
    Kind.TENSOR: _TENSOR,
    Kind.OBSERVATION: _TENSOR | _OF_REPEATED_VALUES,
    Kind.SAME_TENSOR: _TENSOR - {Use.IDENTITY},
    Kind.RUN: _TENSOR,
    Kind.STATE: _TENSOR - {".dtype"},
    Kind.FLAG: _TENSOR - {Use.IS_BOOL},
    Kind.VARIABLE: _TENSOR,
    Kind.VARIABLE_TYPE: {*_ANY, *_words("base_dtype as_numpy_dtype is_floating is_integer", ".")},
    Kind.SHAPE: {*_SHAPE, Use.EQUAL},
    Kind.WHOLE_SHAPE: _SHAPE,
    Kind.SIZE: {*_SIZE, Use.EQUAL, Use.IS_NONE, Use.TEXT},
    Kind.COMPUTED_SIZE: {*_SIZE - {Use.TRUTH}, Use.EQUAL, Use.IS_NONE, Use.TEXT},
    Kind.ANY_SIZE: _SIZE - {Use.TRUTH, Use.OPERATOR},
    Kind.LAYER: {*_LAYER, *_CELL},
    Kind.KERAS_LAYER: {*_LAYER, *_CELL, *_OF_KERAS_MODELS, Use.CLASS, ".trainable=", "._name="},
    Kind.CELL: {*_OBJECT, *_CELL},
    Kind.INITIALIZER: _OBJECT,
    Kind.SCOPE: {Use.PASS, Use.COMPUTE, Use.TRUTH, Use.IS_NONE, Use.IS_BOOL, ".reuse_variables"},
    Kind.SPACE: {*_OF_SPACES, *_OBJECT - {Use.SEARCH}, Use.CLASS, Use.NUMPY, *_COPIES},
    Kind.INPUTS: {*_ANY, Use.IDENTITY, *OF_CONTAINERS, "copy.copy"},
    Kind.BATCH: {*_ANY - {Use.ITERATE}, Use.IDENTITY, *_OF_BATCHES},
    Kind.MODEL: {*_OBJECT, Use.CLASS, Use.ANY_MEMBER, ".__init__"},
}
# Safe for a size where rules/tf1/dimensions.py can trace it, and so keeps it a `Dimension`.
OF_DIMENSIONS = _words("value merge_with is_compatible_with assert_is_compatible_with", ".")
OF_DIMENSIONS |= {Use.OPERATOR, Use.EQUAL, Use.IS_NONE, Use.TEXT, Use.ISINSTANCE, Use.CLASS}
# A hook that computes with these loses them from its Keras model.
WEIGHTS = _words("weights variables trainable_variables trainable_weights kernel bias", ".")
# Members that hold something else today, and so may only be printed or logged.
SAFE_TO_SHOW = {
    Kind.LAYER: {*WEIGHTS, ".name"},
    Kind.KERAS_LAYER: WEIGHTS,
    Kind.BATCH: _words("keys items values", "."),
    Kind.MODEL: {".__dict__"},
}
