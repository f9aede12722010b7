"""TensorFlow 1 names that have an exact equal today. A test holds these tables to both releases."""


def _names(prefix: str, text: str) -> set[str]:
    return {prefix + name for name in text.split()}


_ELEMENTWISE = """abs acos acosh add add_n asin asinh atan atan2 atanh cos cosh cumsum divide equal
    exp floor greater greater_equal less less_equal logical_and logical_not logical_or maximum
    minimum multiply negative not_equal pow round sigmoid sign sin sinh sqrt square subtract tan
    tanh truediv scalar_mul"""
_MOVED_TO_MATH = """accumulate_n ceil cumprod digamma erf erfc expm1 floordiv floormod is_finite
    is_inf is_nan lgamma log log1p log_sigmoid logical_xor mod reciprocal rint rsqrt segment_max
    segment_mean segment_min segment_sum squared_difference unsorted_segment_max
    unsorted_segment_mean unsorted_segment_min unsorted_segment_sum invert_permutation"""
_LOSSES = """mean_squared_error huber_loss absolute_difference softmax_cross_entropy
    sparse_softmax_cross_entropy sigmoid_cross_entropy cosine_distance hinge_loss log_loss"""

# The same name, signature and meaning.
KEPT = {
    *_names("", _ELEMENTWISE),
    *_names("math.", f"{_ELEMENTWISE} {_MOVED_TO_MATH} l2_normalize reduce_std reduce_variance"),
    *_names("math.", """softplus softsign top_k divide_no_nan multiply_no_nan reciprocal_no_nan
        xdivy xlogy cumulative_logsumexp reduce_euclidean_norm"""),
    *_names("", "dynamic_partition dynamic_stitch identity_n truncatediv truncatemod"),
    *_names("bitwise.", "bitwise_and bitwise_or bitwise_xor left_shift right_shift"),
    "debugging.check_numerics",
    "signal.frame",
    "test.is_gpu_available",
    *_names("", """argsort broadcast_to cast clip_by_norm clip_by_value concat einsum ensure_shape
        eye fill identity linspace matmul meshgrid one_hot ones range rank realdiv repeat reshape
        reverse roll scatter_nd searchsorted sequence_mask slice sort split stack stop_gradient
        strided_slice tensordot tile unstack zeros tensor_scatter_nd_add tensor_scatter_nd_update
        is_tensor TensorShape Tensor newaxis as_dtype executing_eagerly name_scope"""),
    *_names("", "bool float16 float32 float64 int8 int16 int32 int64 uint8"),
    *_names("nn.", """atrous_conv2d batch_normalization bias_add elu l2_loss l2_normalize leaky_relu
        local_response_normalization lrn max_pool1d max_pool2d relu relu6 selu sigmoid softplus
        softsign swish tanh top_k avg_pool1d avg_pool3d max_pool3d atrous_conv2d_transpose
        conv1d_transpose"""),
    *_names("linalg.", """band_part cholesky cross det diag diag_part inv l2_normalize matmul
        matrix_transpose matvec solve tensordot trace einsum eye logdet normalize set_diag
        triangular_solve"""),
    *_names("image.", (
        "per_image_standardization rgb_to_grayscale "
        "convert_image_dtype flip_left_right flip_up_down central_crop "
        "crop_to_bounding_box pad_to_bounding_box resize_with_crop_or_pad extract_patches "
        "transpose grayscale_to_rgb rgb_to_hsv rgb_to_yuv sobel_edges "
        "adjust_brightness adjust_contrast"
    )),
    *_names("nest.", "flatten map_structure pack_sequence_as is_nested"),
    *_names("random.", "categorical normal truncated_normal uniform"),
}  # fmt: skip

# The same function under another name.
MOVED = {
    **{name: f"math.{name}" for name in _MOVED_TO_MATH.split()},
    **{name: f"linalg.{name}" for name in ("cholesky", "cross", "trace", "matrix_transpose")},
    **{f"matrix_{name}": f"linalg.{name}" for name in ("band_part", "diag", "diag_part", "solve")},
    "matrix_determinant": "linalg.det",
    "matrix_inverse": "linalg.inv",
    "diag": "linalg.tensor_diag",
    "diag_part": "linalg.tensor_diag_part",
    "div_no_nan": "math.divide_no_nan",
    "check_numerics": "debugging.check_numerics",
    "debugging.is_finite": "math.is_finite",
    "debugging.is_nan": "math.is_nan",
    "matrix_set_diag": "linalg.set_diag",
    "matrix_triangular_solve": "linalg.triangular_solve",
    "linalg.transpose": "linalg.matrix_transpose",
    "tensor_scatter_add": "tensor_scatter_nd_add",
    "tensor_scatter_update": "tensor_scatter_nd_update",
    "image.resize_image_with_crop_or_pad": "image.resize_with_crop_or_pad",
    "image.transpose_image": "image.transpose",
    "lin_space": "linspace",
    "manip.roll": "roll",
    "random_normal": "random.normal",
    "random_uniform": "random.uniform",
    "truncated_normal": "random.truncated_normal",
    "reverse_v2": "reverse",
    "where_v2": "where",
    "nest.is_sequence": "nest.is_nested",
    # TensorFlow 2 has no function that gives the same numbers as these.
    **{name: f"compat.v1.{name}" for name in ("div", "batch_gather", "Print", "nn.xw_plus_b")},
    **{name: f"compat.v1.{name}" for name in ("floor_div", "nn.relu_layer", "sparse_to_dense")},
    "set_random_seed": "compat.v1.set_random_seed",
    **{
        f"image.resize_{name}": f"compat.v1.image.resize_{name}"
        for name in ("bilinear", "nearest_neighbor", "bicubic", "area")
    },
    "image.extract_glimpse": "compat.v1.image.extract_glimpse",
    "image.resize_images": "compat.v1.image.resize",
    "image.resize": "compat.v1.image.resize",
    **{name: f"compat.v1.{name}" for name in _names("losses.", _LOSSES)},
}  # fmt: skip

# Functions whose parameters changed: today's name, the old parameters, and how many of them can
# still be given by position. In the list, "old>new" is a renamed one and "-old" had no effect.
_REDUCE = ("input_tensor axis keepdims name reduction_indices>axis keep_dims>keepdims", 4)
_ARG = ("input axis name dimension>axis output_type", 2)
_POOL = ("value>input ksize strides padding data_format name input", 6)
_SOFTMAX = ("logits axis name dim>axis", 3)
_LIKE = ("tensor>input dtype name -optimize", 3)
_NORM = ("tensor ord axis keepdims name keep_dims>keepdims", 5)
_LABELLED = ("-_sentinel labels logits name", 0)
_REDUCTIONS = ("all", "any", "logsumexp", "max", "mean", "min", "prod", "sum")
_SAME_NAME = {
    **{f"{space}reduce_{kind}": _REDUCE for kind in _REDUCTIONS for space in ("", "math.")},
    **dict.fromkeys(("argmax", "argmin", "math.argmax", "math.argmin"), _ARG),
    **dict.fromkeys(("nn.softmax", "nn.log_softmax", "math.softmax", "math.log_softmax"), _SOFTMAX),
    **dict.fromkeys(("nn.max_pool", "nn.avg_pool"), _POOL),
    **dict.fromkeys(("ones_like", "zeros_like"), _LIKE),
    **dict.fromkeys(("norm", "linalg.norm"), _NORM),
    **dict.fromkeys(("shape", "size"), ("input name out_type", 1)),
    "boolean_mask": ("tensor mask name axis", 2),
    "constant": ("value dtype shape name -verify_shape", 4),
    "convert_to_tensor": ("value dtype name preferred_dtype>dtype_hint dtype_hint", 2),
    "device": ("device_name_or_function>device_name", 1),
    "expand_dims": ("input axis name dim>axis", 3),
    "gather": ("params indices -validate_indices name axis batch_dims", 2),
    "gather_nd": ("params indices name batch_dims", 2),
    "pad": ("tensor paddings mode name constant_values", 3),
    "squeeze": ("input axis name squeeze_dims>axis", 3),
    "transpose": ("a perm name conjugate", 2),
    "reverse_sequence": (
        "input seq_lengths seq_axis batch_axis name seq_dim>seq_axis batch_dim>batch_axis", 5,
    ),
    "nn.conv1d": ((
        "value>input filters stride padding "
        "-use_cudnn_on_gpu data_format name input dilations"
    ), 4),
    "nn.conv2d": (
        (
            "input filter>filters strides padding "
            "-use_cudnn_on_gpu data_format dilations name filters"
        ), 4,
    ),
    "nn.conv2d_transpose": (
        (
            "value>input filter>filters output_shape strides "
            "padding data_format name input filters dilations"
        ), 6,
    ),
    "nn.conv3d": ("input filter>filters strides padding data_format dilations name filters", 7),
    "nn.depthwise_conv2d": (
        "input filter strides padding rate>dilations name data_format dilations", 4,
    ),
    "nn.separable_conv2d": (
        "input depthwise_filter pointwise_filter strides padding rate>dilations name data_format",
        5,
    ),
    "nn.convolution": (
        "input filter>filters padding strides dilation_rate>dilations name data_format", 2,
    ),
    "nn.pool": (
        "input window_shape pooling_type padding dilation_rate>dilations strides name data_format",
        3,
    ),
    "nn.crelu": ("features name axis", 1),
    "nn.embedding_lookup": ("params ids -partition_strategy name -validate_indices max_norm", 2),
    "nn.moments": ("x axes shift name keep_dims>keepdims keepdims", 3),
    "nn.sigmoid_cross_entropy_with_logits": _LABELLED,
    "nn.sparse_softmax_cross_entropy_with_logits": _LABELLED,
}  # fmt: skip
RESIGNED: dict[str, tuple[str, str, int]] = {
    **{name: (name, *form) for name, form in _SAME_NAME.items()},
    **{
        f"{space}{name}": (f"nn.{name}", "input block_size name data_format", 2)
        for name in ("space_to_depth", "depth_to_space")
        for space in ("", "nn.")
    },
    **dict.fromkeys(
        ("extract_image_patches", "image.extract_image_patches"),
        ("image.extract_patches", "images ksizes>sizes strides rates padding name", 6),
    ),
    "image.crop_and_resize": (
        "image.crop_and_resize",
        "image boxes box_ind>box_indices crop_size method extrapolation_value name box_indices",
        7,
    ),
    "nn.avg_pool2d": ("nn.avg_pool2d", *_POOL),
    "verify_tensor_all_finite": ("debugging.assert_all_finite", "t>x msg>message name", 3),
    "multinomial": ("random.categorical", "logits num_samples seed name output_dtype>dtype", 2),
    **dict.fromkeys(("count_nonzero", "math.count_nonzero"), (
        "math.count_nonzero",
        (
            "input_tensor>input axis keepdims dtype name "
            "reduction_indices>axis keep_dims>keepdims input"
        ),
        5,
    )),
    "nn.softmax_cross_entropy_with_logits_v2": (
        "nn.softmax_cross_entropy_with_logits", "labels logits axis name dim>axis", 2,
    ),
}  # fmt: skip

# Keras layers that gained or lost a parameter: at which place, and the first old ones from there.
_OF_CONVOLUTIONS = "activation use_bias kernel_initializer bias_initializer kernel_regularizer"
KERAS_MOVED_ARGUMENTS = {
    **dict.fromkeys(("Conv1D", "Conv2D", "Conv3D", "Conv3DTranspose"), (6, _OF_CONVOLUTIONS)),
    "DepthwiseConv2D": (5, "activation use_bias depthwise_initializer bias_initializer"),
    "BatchNormalization": (13, ""),
    "LayerNormalization": (10, ""),
    "ConvLSTM2D": (21, ""),
    "GRU": (16, ""),
    "GRUCell": (15, ""),
    "LSTM": (17, ""),
    "LSTMCell": (16, ""),
}

# What code may have tried for, and not found in TensorFlow 1.15.
ADDED_SINCE = {
    *_names("tf.nn.", "gelu silu"),
    *_names("tf.keras.activations.", "gelu mish swish"),
    *_names("tf.keras.layers.", "EinsumDense GroupNormalization MultiHeadAttention Rescaling"),
}
CASTS = {"to_float": "float32", "to_double": "float64", "to_int32": "int32", "to_int64": "int64"}


TODAY = {name: name for name in KEPT} | MOVED | {old: new for old, (new, _, _) in RESIGNED.items()}
RANDOM = [old for old, new in TODAY.items() if new.startswith("random.")]
